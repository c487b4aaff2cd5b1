#include "report/timeline_tree.h"

#include <sys/param.h>

#include "base/terminal.h"
#include "event/reader.h"
#include "report/axis.h"

#define KEPT_COMMAND_BYTES 100

struct activity *activity_new(const char *id)
{
    struct activity *activity = allocate(sizeof *activity);
    *activity = (struct activity){copy_string(id), copy_string(id)};
    return activity;
}

static void set_command(struct process_summary *summary, const char *command)
{
    size_t length = strnlen(command, KEPT_COMMAND_BYTES);
    while (length && (command[length] & 0xc0) == 0x80)
        length--;
    free(summary->command);
    summary->command = format_string("%.*s%s", (int)length, command, command[length] ? "..." : "");
}

size_t activity_add(struct activity *activity, const cJSON *record, bool is_shown)
{
    if (record_is(record, "sandbox", "start")) {
        activity->tree.has_one_root = record_has(record, "kind", "run");
        const char *name = json_string(record, "name", NULL);
        free(activity->title);
        activity->title = name ? format_string("%s (%s)", activity->id, name) : copy_string(activity->id);
    }
    bool is_new;
    size_t process =
        record_is_action(record) ? process_tree_place(&activity->tree, record, &is_new) : NO_PROCESS;
    if (process == NO_PROCESS)
        return process;
    while (activity->summaries.count < activity->tree.nodes.count)
        vector_push(&activity->summaries, {0});
    struct process_summary *summary = &activity->summaries.items[process];
    enum action_kind kind = action_kind_of(record);
    bool has_run = kind == ACTION_RUN || kind == ACTION_APPROVED;
    AUTO_FREE char *command =
        has_run || (is_new && record_is(record, "exec", NULL)) ? action_subject(record) : NULL;
    if (command || is_new)
        set_command(summary, command ? command : json_string(record, "exe", ""));
    summary->is_shown |= is_shown;
    count_add(&summary->counts[kind],
              is_shown && !record_has(record, "verdict", "fault") ? json_count(record, "count", 1) : 0);
    return process;
}

// Returns whether any process is shown.
static bool show_ancestors(struct activity *activity)
{
    const struct tree_node *nodes = activity->tree.nodes.items;
    bool is_any_shown = false;
    for (size_t process = 0; process < activity->summaries.count; process++) {
        if (!activity->summaries.items[process].is_shown)
            continue;
        is_any_shown = true;
        for (size_t above = nodes[process].parent;
             above != NO_PROCESS && !activity->summaries.items[above].is_shown; above = nodes[above].parent)
            activity->summaries.items[above].is_shown = true;
    }
    return is_any_shown;
}

static void print_process(const struct activity *activity, size_t process, const char *branches)
{
    const struct process_summary *summary = &activity->summaries.items[process];
    print_styled(stdout, STYLE_DIM, "%7lld %s", activity->tree.nodes.items[process].pid, branches);
    print_styled(stdout, summary->command ? STYLE_PLAIN : STYLE_DIM, "%s",
                 summary->command ? summary->command : "(not recorded)");
    const char *separator = "  ";
    for (size_t kind = 0; kind < ACTION_KIND_COUNT; kind++) {
        if (!summary->counts[kind] || (kind == ACTION_RUN && summary->counts[kind] == 1))
            continue;
        print_styled(stdout, kind == ACTION_REFUSED ? STYLE_RED : STYLE_DIM, "%s%lld %s", separator,
                     summary->counts[kind], action_kind_names[kind]);
        separator = ", ";
    }
    putchar('\n');
}

struct links {
    size_t first_child, next_sibling;
};

// One more than there are processes: the last stands for the roots' parent. Returns an array to free.
static struct links *link_shown(const struct activity *activity)
{
    size_t count = activity->summaries.count;
    struct links *links = allocate((count + 1) * sizeof *links);
    for (size_t process = 0; process <= count; process++)
        links[process] = (struct links){NO_PROCESS, NO_PROCESS};
    for (size_t process = count; process--;) {
        struct links *parent = &links[MIN(activity->tree.nodes.items[process].parent, count)];
        if (activity->summaries.items[process].is_shown) {
            links[process].next_sibling = parent->first_child;
            parent->first_child = process;
        }
    }
    return links;
}

bool activity_print(struct activity *activity)
{
    if (!show_ancestors(activity))
        return false;
    print_heading("Processes of %s", activity->title);
    AUTO_FREE struct links *links = link_shown(activity);
    bool goes_on[DEEPEST_INDENT + 1] = {0};
    size_t depth = 0;
    for (size_t process = links[activity->summaries.count].first_child; process != NO_PROCESS;) {
        size_t indent = MIN(depth, DEEPEST_INDENT);
        goes_on[indent] = links[process].next_sibling != NO_PROCESS;
        AUTO_BUFFER struct buffer branches = {0};
        for (size_t level = 1; level < indent; level++)
            buffer_add_string(&branches, goes_on[level] ? "\u2502 " : "  ");
        buffer_add_string(&branches, !indent ? "" : goes_on[indent] ? "\u251c " : "\u2514 ");
        print_process(activity, process, branches.bytes);

        if (links[process].first_child != NO_PROCESS) {
            process = links[process].first_child;
            depth++;
            continue;
        }
        for (; depth && links[process].next_sibling == NO_PROCESS; depth--)
            process = activity->tree.nodes.items[process].parent;
        process = links[process].next_sibling;
    }
    return true;
}

void activity_add_json(struct activity *activity, struct buffer *items)
{
    show_ancestors(activity);
    for (size_t process = 0; process < activity->summaries.count; process++) {
        const struct process_summary *summary = &activity->summaries.items[process];
        const struct tree_node *node = &activity->tree.nodes.items[process];
        if (!summary->is_shown)
            continue;
        AUTO_JSON cJSON *json = json_object();
        json_set_string(json, "sandbox", activity->id);
        json_set_count(json, "process", (long long)process);
        if (node->parent != NO_PROCESS)
            json_set_count(json, "parent", (long long)node->parent);
        json_set_count(json, "pid", node->pid);
        json_set_string(json, "command", summary->command);
        for (size_t kind = 0; kind < ACTION_KIND_COUNT; kind++)
            json_set_count(json, action_kind_names[kind], summary->counts[kind]);
        AUTO_FREE char *text = json_text(json);
        buffer_format(items, "%s%s\n", items->length ? "," : "", text);
    }
}

void activity_free(struct activity **activity)
{
    struct activity *freed = TAKE(*activity);
    if (!freed)
        return;
    vector_each(summary, &freed->summaries)
        free(summary->command);
    free(freed->summaries.items);
    process_tree_free(&freed->tree);
    free(freed->id);
    free(freed->title);
    free(freed);
}
