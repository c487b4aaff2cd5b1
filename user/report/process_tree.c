#include "report/process_tree.h"

#include "event/timestamp.h"

#define MAX_ANCESTORS_SEARCHED 256

static size_t *holder_of(struct process_tree *tree, long long pid)
{
    uint32_t number = intern_add(&tree->pids, &pid, sizeof pid);
    if (number == tree->holders.count)
        vector_push(&tree->holders, NO_PROCESS);
    return &tree->holders.items[number];
}

static void set_parent(struct process_tree *tree, size_t node, size_t parent)
{
    tree->nodes.items[node].parent = parent;
    tree->nodes.items[node].depth = parent == NO_PROCESS ? 0 : tree->nodes.items[parent].depth + 1;
}

static size_t add_node(struct process_tree *tree, long long pid)
{
    size_t node = *holder_of(tree, pid) = tree->nodes.count;
    vector_push(&tree->nodes, {.pid = pid});
    set_parent(tree, node, tree->has_one_root && node ? 0 : NO_PROCESS);
    return node;
}

// Reused pids could otherwise close a circle.
static bool may_descend_from(const struct process_tree *tree, size_t node, size_t ancestor)
{
    for (unsigned steps = 0; node != NO_PROCESS; node = tree->nodes.items[node].parent)
        if (node == ancestor || ++steps == MAX_ANCESTORS_SEARCHED)
            return true;
    return false;
}

static size_t find_parent(struct process_tree *tree, const cJSON *record)
{
    long long pid = json_count(record, "ppid", 0);
    if (!pid || (tree->has_one_root && !tree->nodes.count))
        return NO_PROCESS;
    size_t parent = *holder_of(tree, pid);
    return parent == NO_PROCESS ? add_node(tree, pid) : parent;
}

size_t process_tree_place(struct process_tree *tree, const cJSON *record, bool *is_new)
{
    long long pid = json_count(record, "pid", 0), started = record_time(record, "started");
    size_t node = pid ? *holder_of(tree, pid) : NO_PROCESS;
    const struct tree_node *known = node == NO_PROCESS ? NULL : &tree->nodes.items[node];
    *is_new = pid && !(known && known->has_acted && is_same_start(known->started_us, started));
    if (!*is_new)
        return node;
    bool is_awaited = known && !known->has_acted;
    size_t parent = find_parent(tree, record);
    if (!is_awaited)
        node = add_node(tree, pid);
    if (!is_awaited || !may_descend_from(tree, parent, node))
        set_parent(tree, node, parent);
    tree->nodes.items[node].has_acted = true;
    tree->nodes.items[node].started_us = started;
    return node;
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->nodes.items);
    free(tree->holders.items);
    intern_free(&tree->pids);
    *tree = (struct process_tree){0};
}
