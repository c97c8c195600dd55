// A kernel's arguments are an array of 64-bit slots. A caller's buffer has consecutive ones: its
// address, and then three for each dimension.

#ifndef VALUES_SLOTS_H
#define VALUES_SLOTS_H

static inline int stride_slot(int address_slot, int d) {
    return address_slot + 1 + 3 * d;
}

static inline int begin_slot(int address_slot, int d) {
    return stride_slot(address_slot, d) + 1;
}

static inline int end_slot(int address_slot, int d) {
    return stride_slot(address_slot, d) + 2;
}

#endif
