// Graphs and their executable copies. Nodes run in the order in which they were captured.

#include "driver/driver.h"

enum { ALL_INSTANTIATE_FLAGS = 15 };

void add_node(Graph *graph, const Work *work, const Frontier *after) {
    Node node = {copy_work(work), *after};
    APPEND(graph->nodes, graph->node_count, node);
}

void free_nodes(Object *graph) {
    Graph *owner = (Graph *)graph;
    for (size_t i = 0; i < owner->node_count; i++)
        free(owner->nodes[i].work.launch.arguments);
    free(owner->nodes);
    owner->nodes = NULL;
    owner->node_count = 0;
}

static void copy_nodes(Graph *to, const Graph *from) {
    free_nodes(&to->object);
    for (size_t i = 0; i < from->node_count; i++)
        add_node(to, &from->nodes[i].work, &from->nodes[i].after);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec_handle, CUgraph graph_handle,
                                     unsigned long long flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    const Graph *graph = find_object(graph_handle, GRAPH);
    REQUIRE(exec_handle && graph && flags <= ALL_INSTANTIATE_FLAGS, INVALID_VALUE);
    Graph *exec = new_object(GRAPH_EXEC, sizeof *exec, current_context(), free_nodes);
    copy_nodes(exec, graph);
    *exec_handle = exec->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec_handle, CUstream stream_handle) {
    DRIVER_CALL(NEEDS_CONTEXT);
    const Graph *exec = find_object(exec_handle, GRAPH_EXEC);
    REQUIRE(exec, INVALID_VALUE);
    Stream *stream;
    TRY(use_stream(stream_handle, &stream));
    if (stream && stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    for (size_t i = 0; i < exec->node_count; i++)
        enqueue(&exec->nodes[i].work, queue_of(stream_handle), 0);
    return CUDA_SUCCESS;
}

static bool same_endpoint(Endpoint a, Endpoint b) {
    return a.on_device == b.on_device && a.address == b.address && a.pitch == b.pitch;
}

// A copy must keep its kinds of memory, and one of several rows cannot change at all.
static bool can_become(const Work *old, const Work *new) {
    if (old->context != new->context || old->to.on_device != new->to.on_device ||
        old->from.on_device != new->from.on_device)
        return false;
    return (old->height <= 1 && new->height <= 1) ||
           (same_endpoint(old->to, new->to) && same_endpoint(old->from, new->from) &&
            old->width == new->width && old->height == new->height);
}

static int compare_graphs(const Graph *old, const Graph *new) {
    if (old->node_count != new->node_count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < old->node_count; i++) {
        const Node *a = &old->nodes[i], *b = &new->nodes[i];
        if (a->after.count != b->after.count ||
            memcmp(a->after.nodes, b->after.nodes, a->after.count * sizeof *a->after.nodes) != 0)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (a->work.kind != b->work.kind)
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        if (!can_become(&a->work, &b->work))
            return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

// The form from before CUDA 12, which drivers still export under the plain name.
CUresult cuGraphExecUpdate(CUgraphExec exec_handle, CUgraph graph_handle, void **error_node,
                           int *result) {
    DRIVER_CALL(NEEDS_CONTEXT);
    Graph *exec = find_object(exec_handle, GRAPH_EXEC);
    const Graph *graph = find_object(graph_handle, GRAPH);
    REQUIRE(exec && graph && error_node && result, INVALID_VALUE);
    *error_node = NULL;
    *result = compare_graphs(exec, graph);
    REQUIRE(*result == CU_GRAPH_EXEC_UPDATE_SUCCESS, GRAPH_EXEC_UPDATE_FAILURE);
    copy_nodes(exec, graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec_handle, CUgraph graph_handle,
                              CUgraphExecUpdateResultInfo *info) {
    if (!info)
        return cuGraphExecUpdate(exec_handle, graph_handle, NULL, NULL);
    info->errorFromNode = NULL;
    return cuGraphExecUpdate(exec_handle, graph_handle, &info->errorNode, &info->result);
}

static CUresult destroy(const void *handle, Kind kind) {
    DRIVER_CALL(NEEDS_INIT);
    Object *graph = find_object(handle, kind);
    REQUIRE(graph, INVALID_VALUE);
    destroy_object(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle) {
    return destroy(handle, GRAPH);
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
    return destroy(handle, GRAPH_EXEC);
}
