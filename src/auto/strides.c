#include "auto/strides.h"

#include <math.h>

enum { SHORT_ROW = 8 };

int dimension_along(const LinearAccess *access, int axis) {
    int found = -1;
    for (int d = 0; d < access->node->rank; d++) {
        if (!(access->coordinates[d]->uses & axis_bit(axis)))
            continue;
        if (found >= 0 || plain_axis(access->coordinates[d]) != axis ||
            access->coordinates[d]->is_clamped)
            return -1;
        found = d;
    }
    return found;
}

static bool stands_still(const Coordinate *coordinate, int axis, double lanes) {
    return !(coordinate->uses & axis_bit(axis)) ||
           (coordinate->periods[axis] > 0 && fmod(coordinate->periods[axis], lanes) == 0);
}

bool is_uniform(const LinearAccess *access, int axis, double lanes) {
    for (int d = 0; access->uses & axis_bit(axis) && d < access->node->rank; d++)
        if (!stands_still(access->coordinates[d], axis, lanes))
            return false;
    return true;
}

double stride_within(const LinearAccess *access, int axis, double lanes) {
    if (!(access->uses & axis_bit(axis)))
        return 0;
    const Node *node = access->node;
    double stride = 0, step = 1;
    for (int i = node->rank; i-- > 0;) {
        const Coordinate *coordinate = access->coordinates[node->order[i]];
        if (!stands_still(coordinate, axis, lanes)) {
            if (coordinate->by_data >> axis & 1 || coordinate->slopes[axis] == 0 || isinf(step))
                return INFINITY;
            stride += coordinate->slopes[axis] * step;
        }
        Extent extent = node->dims[node->order[i]];
        double length = span_length(extent.span);
        bool is_known = extent.is_fixed && (length == 1 || (step == 1 && length <= SHORT_ROW));
        step = is_known ? step * length : INFINITY;
    }
    return stride;
}

double access_stride(const LinearAccess *access, int axis) {
    return stride_within(access, axis, INFINITY);
}

bool is_window_along(const LinearAccess *access, int lanes, int tap) {
    return access_stride(access, lanes) == 1 && fabs(access_stride(access, tap)) == 1;
}

double table_entries(const Machine *machine, const LinearAccess *access, int lanes) {
    const Node *node = access->node;
    if (!node->rank)
        return 0;
    int last = node->order[node->rank - 1];
    double entries = span_length(node->dims[last].span);
    bool is = node->dims[last].is_fixed && access->coordinates[last]->is_opaque &&
              entries <= longest_permuted_table(&machine->target, 8 * access->bytes) &&
              (node->rank == 1 || (is_intermediate(node) && access->coordinates[last]->by_data ==
                                                                access->coordinates[last]->uses));
    for (int d = 0; d < node->rank; d++)
        is &= d == last || !(access->coordinates[d]->uses & axis_bit(lanes));
    return is ? entries : 0;
}

bool is_looked_up(const LinearAccess *access, int axis) {
    for (int d = 0; d < access->node->rank; d++)
        if (access->coordinates[d]->by_data & axis_bit(axis))
            return true;
    return false;
}
