// What a group's tile needs of each Func, and what the whole group then costs.

#ifndef AUTO_REGIONS_H
#define AUTO_REGIONS_H

#include "auto/graph.h"

// For the present tile, sets each member's place, and the group's cycles and is_parallel.
void survey_group(Graph *graph, TileGroup *group);

// Lowering leaves out a definition that only clears the accumulators of the next.
bool only_clears(const Def *def);

bool is_tileable(const Def *def, int axis);
// Whether the axis has a loop over tiles.
bool is_cut(const TileGroup *group, int axis);
// The axis of the outermost loop inside a tile, if it is outside the lanes' loop; or NO_AXIS.
int row_axis(const TileGroup *group);

#endif
