// How an access moves through memory along an axis of its definition.

#ifndef AUTO_STRIDES_H
#define AUTO_STRIDES_H

#include "auto/graph.h"

// In elements, for the present layouts. It is INFINITY unless a constant that is small enough for
// shuffles.
double access_stride(const LinearAccess *access, int axis);
// The same, within an aligned run of `lanes` along the axis.
double stride_within(const LinearAccess *access, int axis, double lanes);
// The dimension that alone follows the axis, one for one; or -1.
int dimension_along(const LinearAccess *access, int axis);
// Whether the access is the same in each of a run of this many lanes.
bool is_uniform(const LinearAccess *access, int axis, double lanes);
// If lanes along that axis look up a buffer, or one row of it, that fits in registers: its length.
// Otherwise 0.
double table_entries(const Machine *machine, const LinearAccess *access, int lanes);
// Whether a step of the tap moves it by one lane, as in a(x + k).
bool is_window_along(const LinearAccess *access, int lanes, int tap);
// Whether data says where it goes along the axis.
bool is_looked_up(const LinearAccess *access, int axis);

#endif
