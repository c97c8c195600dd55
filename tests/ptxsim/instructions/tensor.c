// mma and ldmatrix.
//
// Every fragment is made of 8×8 tiles. Lane l holds the elements 2(l % 4) and 2(l % 4) + 1 of row
// l / 4 of a tile: in one register if they have 16 bits, otherwise in two. The tiles are in this
// order, with B transposed:
//
//     A (16 × k)   0 2        B (8 × k)   0 1        C and D (16 × 8)   0
//                  1 3                                                  1

#include "loader/loader.h"
#include "machine/formats.h"
#include "machine/machine.h"

enum { TILE = 8, ROWS = 16, COLUMNS = 8, MAX_DEPTH = 16, ROW_BYTES = 16, C_REGISTERS = 4 };

// Element 2l + h of a tile is half h of lane l.
static void unpack_tile(const Row packed, Type type, float tile[TILE * TILE]) {
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
        uint64_t pair = packed[lane];
        tile[2 * lane] = type == F16 ? f16_value(pair) : as_f32(pair << 16);
        tile[2 * lane + 1] = type == F16 ? f16_value(pair >> 16) : as_f32(pair & 0xffff0000);
    }
}

// PTX leaves the order and rounding of the sum open. Here it is taken in f64 and rounded once.
static void multiply_accumulate(Warp *warp, const Instruction *in, Lanes lanes) {
    int depth = in->operation, steps = depth / TILE;
    const Slot *a_slots = in->sources, *b_slots = a_slots + depth / 4, *c_slots = b_slots + steps;
    double a[ROWS][MAX_DEPTH], b[MAX_DEPTH][COLUMNS];
    float tile[TILE * TILE];
    for (int t = 0; t < 2 * steps; t++) {
        unpack_tile(row_of(warp, a_slots[t]), in->source_type, tile);
        for (int row = 0; row < TILE; row++)
            for (int k = 0; k < TILE; k++)
                a[t % 2 * TILE + row][t / 2 * TILE + k] = tile[row * TILE + k];
    }
    for (int t = 0; t < steps; t++) {
        unpack_tile(row_of(warp, b_slots[t]), in->source_type, tile);
        for (int column = 0; column < TILE; column++)
            for (int k = 0; k < TILE; k++)
                b[t * TILE + k][column] = tile[column * TILE + k];
    }

    Row results[C_REGISTERS];
    for (int row = 0; row < ROWS; row++) {
        int first_register = row / TILE * 2, first = row % TILE * 4;
        double sums[COLUMNS];
        for (int column = 0; column < COLUMNS; column++)
            sums[column] =
                as_f32(row_of(warp, c_slots[first_register + column % 2])[first + column / 2]);
        for (int k = 0; k < steps * TILE; k++)
            for (int column = 0; column < COLUMNS; column++)
                sums[column] += a[row][k] * b[k][column];
        for (int column = 0; column < COLUMNS; column++)
            results[first_register + column % 2][first + column / 2] =
                f32_bits((float)sums[column]);
    }
    for (int i = 0; i < C_REGISTERS; i++)
        write_row(warp, in->results[i], results[i], lanes);
}

// Lane 8t + r gives the address of row r of tile t.
static void load_tiles(Warp *warp, const Instruction *in, Lanes lanes) {
    bool transposed = in->variant;
    Request request;
    locate(warp, in, &in->addresses[0], in->space, ROW_BYTES,
           (Lanes)low_bits(TILE * in->result_count), &request);
    uint16_t rows[WARP_SIZE][TILE] = {0};
    EACH_LANE(lane, request.lanes) {
        Region *region = request.regions[lane];
        if (region->space != SHARED)
            fault(warp, in, lane, PTXSIM_OUT_OF_BOUNDS, "the address is not in shared memory");
        read_matrix_row(warp, in, lane, region, request.offsets[lane], rows[lane]);
    }
    count_wavefronts(begin_traffic(warp, in), &request, FIXED_PHASES);

    for (size_t t = 0; t < in->result_count; t++) {
        uint16_t(*tile)[TILE] = &rows[t * TILE];
        Row values;
        for (int lane = 0; lane < WARP_SIZE; lane++) {
            int row = lane / 4, column = lane % 4 * 2;
            values[lane] = transposed ? tile[column][row] | (uint32_t)tile[column + 1][row] << 16
                                      : tile[row][column] | (uint32_t)tile[row][column + 1] << 16;
        }
        write_row(warp, in->results[t], values, lanes);
    }
}

static void decode_mma(Loader *ld) {
    Instruction *in = ld->in;
    int steps = take_one(ld, "m16n8k8 m16n8k16") + 1;
    bool a_by_rows = take_one(ld, "row col") == 0;
    if (!a_by_rows || !take(ld, "col"))
        reject(ld, "the layouts must be .row.col");
    take_type(ld, TYPE(F32));
    in->source_type = take_type(ld, TYPE(F16) | TYPE(BF16));
    take_type(ld, TYPE(in->source_type));
    take_type(ld, TYPE(F32));
    parse_results(ld, F32, C_REGISTERS, EXACT_WIDTH);
    parse_sources(ld, B32, 2 * steps, EXACT_WIDTH);
    parse_sources(ld, B32, steps, EXACT_WIDTH);
    parse_sources(ld, F32, C_REGISTERS, EXACT_WIDTH);
    in->operation = steps * TILE;
    in->execute = multiply_accumulate;
}

static void decode_ldmatrix(Loader *ld) {
    Instruction *in = ld->in;
    take_one(ld, "m8n8");
    take_type(ld, TYPE(B16));
    in->variant = take(ld, "trans");
    in->space = take(ld, "shared shared::cta") ? SHARED : GENERIC;
    parse_results(ld, B32, 1 << take_one(ld, "x1 x2 x4"), EXACT_WIDTH);
    parse_address(ld, in->space);
    in->execute = load_tiles;
}

bool decode_tensor(Loader *ld) {
    bool is_mma = text_is(ld->opcode, "mma");
    if (!is_mma && !text_is(ld->opcode, "ldmatrix"))
        return false;
    take_one(ld, "sync");
    take_one(ld, "aligned");
    ld->in->flow = FLOW_WARP;
    if (is_mma)
        decode_mma(ld);
    else
        decode_ldmatrix(ld);
    return true;
}
