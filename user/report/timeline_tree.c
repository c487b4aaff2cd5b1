#include "report/timeline_tree.h"

#include <sys/param.h>

#include "base/terminal.h"
#include "base/text.h"
#include "event/reader.h"
#include "report/axis.h"

#define KEPT_COMMAND_BYTES 100

struct story *story_new(const char *id)
{
    struct story *story = allocate(sizeof *story);
    *story = (struct story){copy_string(id), copy_string(id)};
    return story;
}

static void set_command(struct role *role, const char *command)
{
    size_t length = strnlen(command, KEPT_COMMAND_BYTES);
    while (length && (command[length] & 0xc0) == 0x80)
        length--;
    free(role->command);
    role->command = format_string("%.*s%s", (int)length, command, command[length] ? "..." : "");
}

size_t story_add(struct story *story, const cJSON *record, bool is_shown)
{
    if (record_is(record, "sandbox", "start")) {
        story->tree.has_one_root = record_has(record, "kind", "run");
        const char *name = json_string(record, "name", NULL);
        free(story->title);
        story->title = name ? format_string("%s (%s)", story->id, name) : copy_string(story->id);
    }
    bool is_new;
    size_t process =
        record_is_action(record) ? process_tree_place(&story->tree, record, &is_new) : NO_PROCESS;
    if (process == NO_PROCESS)
        return process;
    while (story->roles.count < story->tree.nodes.count)
        vector_push(&story->roles, {0});
    struct role *role = &story->roles.items[process];
    enum action_kind kind = action_kind_of(record);
    bool has_run = kind == ACTION_RUN || kind == ACTION_APPROVED;
    AUTO_FREE char *command =
        has_run || (is_new && record_is(record, "exec", NULL)) ? action_subject(record) : NULL;
    if (command || is_new)
        set_command(role, command ? command : json_string(record, "exe", ""));
    role->is_shown |= is_shown;
    count_add(&role->counts[kind],
              is_shown && !record_has(record, "verdict", "fault") ? json_count(record, "count", 1) : 0);
    return process;
}

// Returns whether any process is shown.
static bool show_ancestors(struct story *story)
{
    const struct tree_node *nodes = story->tree.nodes.items;
    bool is_any_shown = false;
    for (size_t process = 0; process < story->roles.count; process++) {
        if (!story->roles.items[process].is_shown)
            continue;
        is_any_shown = true;
        for (size_t above = nodes[process].parent; above != NO_PROCESS && !story->roles.items[above].is_shown;
             above = nodes[above].parent)
            story->roles.items[above].is_shown = true;
    }
    return is_any_shown;
}

static void print_process(const struct story *story, size_t process, const char *branches)
{
    const struct role *role = &story->roles.items[process];
    print_styled(stdout, STYLE_DIM, "%7lld %s", story->tree.nodes.items[process].pid, branches);
    print_styled(stdout, role->command ? STYLE_PLAIN : STYLE_DIM, "%s",
                 role->command ? role->command : "(not recorded)");
    const char *separator = "  ";
    for (size_t kind = 0; kind < ACTION_KIND_COUNT; kind++) {
        if (!role->counts[kind] || (kind == ACTION_RUN && role->counts[kind] == 1))
            continue;
        print_styled(stdout, kind == ACTION_REFUSED ? STYLE_RED : STYLE_DIM, "%s%lld %s", separator,
                     role->counts[kind], action_kind_names[kind]);
        separator = ", ";
    }
    putchar('\n');
}

struct links {
    size_t first_child, next_sibling;
};

// One more than there are processes: the last stands for the roots' parent. Returns an array to free.
static struct links *link_shown(const struct story *story)
{
    size_t count = story->roles.count;
    struct links *links = allocate((count + 1) * sizeof *links);
    for (size_t process = 0; process <= count; process++)
        links[process] = (struct links){NO_PROCESS, NO_PROCESS};
    for (size_t process = count; process--;) {
        struct links *parent = &links[MIN(story->tree.nodes.items[process].parent, count)];
        if (story->roles.items[process].is_shown) {
            links[process].next_sibling = parent->first_child;
            parent->first_child = process;
        }
    }
    return links;
}

bool story_print(struct story *story)
{
    if (!show_ancestors(story))
        return false;
    putchar('\n');
    print_styled(stdout, STYLE_BOLD, "Processes of %s", story->title);
    putchar('\n');
    AUTO_FREE struct links *links = link_shown(story);
    bool goes_on[DEEPEST_INDENT + 1] = {0};
    size_t depth = 0;
    for (size_t process = links[story->roles.count].first_child; process != NO_PROCESS;) {
        size_t indent = MIN(depth, DEEPEST_INDENT);
        goes_on[indent] = links[process].next_sibling != NO_PROCESS;
        AUTO_BUFFER struct buffer branches = {0};
        for (size_t level = 1; level < indent; level++)
            buffer_add_string(&branches, goes_on[level] ? "\u2502 " : "  ");
        buffer_add_string(&branches, !indent ? "" : goes_on[indent] ? "\u251c " : "\u2514 ");
        print_process(story, process, branches.bytes);

        if (links[process].first_child != NO_PROCESS) {
            process = links[process].first_child;
            depth++;
            continue;
        }
        for (; depth && links[process].next_sibling == NO_PROCESS; depth--)
            process = story->tree.nodes.items[process].parent;
        process = links[process].next_sibling;
    }
    return true;
}

void story_add_json(struct story *story, struct buffer *items)
{
    show_ancestors(story);
    for (size_t process = 0; process < story->roles.count; process++) {
        const struct role *role = &story->roles.items[process];
        const struct tree_node *node = &story->tree.nodes.items[process];
        if (!role->is_shown)
            continue;
        AUTO_JSON cJSON *json = json_object();
        json_set_string(json, "sandbox", story->id);
        json_set_count(json, "process", (long long)process);
        if (node->parent != NO_PROCESS)
            json_set_count(json, "parent", (long long)node->parent);
        json_set_count(json, "pid", node->pid);
        json_set_string(json, "command", role->command);
        for (size_t kind = 0; kind < ACTION_KIND_COUNT; kind++)
            json_set_count(json, action_kind_names[kind], role->counts[kind]);
        AUTO_FREE char *text = json_text(json);
        buffer_format(items, "%s%s\n", items->length ? "," : "", text);
    }
}

void story_free(struct story **story)
{
    struct story *told = TAKE(*story);
    if (!told)
        return;
    vector_each(role, &told->roles)
        free(role->command);
    free(told->roles.items);
    process_tree_free(&told->tree);
    free(told->id);
    free(told->title);
    free(told);
}
