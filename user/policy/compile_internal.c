// Internal commands: those that a tool runs as steps of its own work, as `git stash` does `git reset --hard`.
// They need no allowlist entry. A denial or an approval spares them if it matches the words that the tool
// itself chooses; one that needs any of its caller's words, such as a URL or an option, still binds.
#include "automaton/trail.h"
#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/arguments.h"
#include "policy/command_compiler.h"
#include "policy/pattern.h"
#include "policy/query.h"

EMBED(internal_commands, "policy/internal-commands.json")

// One item of a program's "internalCommands".
struct group {
    const char *program;
    const cJSON *description, *item;
    nfa_node start; // Where its commands' names start, or 0 while it has none.
};

struct internal {
    struct commands *commands;
    struct nfa *nfa;
    VECTOR(struct group) groups;
    // The marks of the restrictions that spare some command, and of those that spare one with a `*`.
    struct intern spare_any, spare_open;
    struct intern parents;
    const char *marked_program; // The latest with a rule, which all of its groups share.
    uint16_t mark;
};

// Takes the brackets off a word that may be left out.
static bool strip_brackets(struct word *word, char **owned)
{
    size_t length = strlen(word->text);
    if (length < 3 || *word->text != '[' || word->text[length - 1] != ']')
        return false;
    word->text = *owned = must(strndup(word->text + 1, length - 2));
    return true;
}

static bool is_value(struct word word)
{
    return word.kind == WORD_EXACT && text_is_any(word.text, STRINGS("VALUE", "VALUE..."));
}

static bool is_open(const struct command_entry *entry)
{
    vector_each(word, &entry->words)
        if (word->kind == WORD_RUN)
            return true;
    return entry->ends_in_run;
}

// The arguments with all that the tool may add, and nothing of its caller's that an entry could spell.
static void spell_own_words(const struct command_entry *entry, struct buffer *arguments)
{
    vector_each(each, &entry->words) {
        struct word word = *each;
        AUTO_FREE char *owned = NULL;
        strip_brackets(&word, &owned);
        if (word.kind == WORD_RUN)
            continue;
        if (!is_value(word))
            buffer_add_string(arguments, word.text);
        if (is_value(word) || word.kind == WORD_PREFIX)
            buffer_add_byte(arguments, (char)PK_UNSPELT_BYTE);
        buffer_add_byte(arguments, '\0');
    }
}

// Returns whether there are any.
static bool find_sparing(struct internal *internal, const struct command_entry *entry)
{
    AUTO_VECTOR nfa_nodes starts = {0};
    vector_each(restriction, &internal->commands->restrictions)
        if (text_equal(restriction->program, entry->program))
            vector_push(&starts, restriction->start);
    if (!starts.count)
        return false;
    AUTO_BUFFER struct buffer arguments = {0};
    spell_own_words(entry, &arguments);
    AUTO_INTERN struct intern passed = {0};
    trail_follow(internal->nfa, &starts, arguments.bytes, arguments.length, &passed);
    bool has_any = false;
    vector_each(restriction, &internal->commands->restrictions) {
        if (!intern_holds(&passed, &restriction->end, sizeof restriction->end))
            continue;
        has_any = true;
        intern_add(&internal->spare_any, &restriction->mark, sizeof restriction->mark);
        if (is_open(entry))
            intern_add(&internal->spare_open, &restriction->mark, sizeof restriction->mark);
    }
    return has_any;
}

static nfa_node add_word(struct nfa *nfa, nfa_node from, struct word word)
{
    AUTO_FREE char *owned = NULL;
    bool is_optional = strip_brackets(&word, &owned);
    if (!is_optional && !is_value(word))
        return arguments_add_word(nfa, from, word);
    nfa_node next = nfa_add_node(nfa);
    if (is_optional)
        nfa_join(nfa, from, next);
    if (!is_value(word)) {
        nfa_join(nfa, arguments_add_word(nfa, from, word), next);
        return next;
    }
    nfa_node value = arguments_add_rest_of_word(nfa, next);
    nfa_link(nfa, from, NFA_SET, nfa_set_except(nfa, '-'), value);
    if (text_equal(word.text, "VALUE..."))
        nfa_link(nfa, next, NFA_SET, nfa_set_except(nfa, '-'), value);
    return next;
}

static struct command describe(const struct internal *internal, const struct command_entry *entry,
                               const char *elsewhere)
{
    const profiles *all = internal->commands->compiler->input->profiles;
    return (struct command){entry->program, entry->words, profiles_describe(all, path_name(entry->program)),
                            .elsewhere = elsewhere};
}

static void add_command(struct internal *internal, struct group *group, const struct command_entry *entry,
                        uint16_t mark)
{
    struct nfa *nfa = internal->nfa;
    AUTO_FREE char *directories = program_directories(group->description);
    struct command command = describe(internal, entry, directories);
    AUTO_STRINGS strings files = {0};
    program_find_trusted(internal->commands, &command, &files);
    if (!files.count)
        return;
    if (!group->start)
        group->start = nfa_add_node(nfa);
    nfa_node named = nfa_word(nfa, group->start, entry->program);
    // No path is empty, so that branch is free to hold the arguments for all of the files.
    nfa_node node = nfa_child(nfa, named, NFA_BYTE, '\0');
    if (nfa_is_leaf(nfa, node))
        vector_each(file, &files)
            nfa_join(nfa, nfa_word(nfa, named, *file), node);
    vector_each(word, &entry->words)
        node = add_word(nfa, node, *word);
    if (entry->ends_in_run)
        node = arguments_add_word(nfa, node, (struct word){"", WORD_RUN});
    node = nfa_child(nfa, node, NFA_BYTE, PK_END_BYTE);
    nfa_mark(nfa, node, PK_COMMAND_INTERNAL, mark, 0);
    if (!is_open(entry))
        nfa_clear(nfa, node, 1 << PK_COMMAND_BINDS_OPEN, 0);
    if (internal->commands->compiler->flags & PK_TABLES_ALLOWLIST)
        program_bring_helpers(internal->commands, node, command.description);
}

static int parse(const struct group *group, const cJSON *text, struct command_entry *entry)
{
    if (!cJSON_IsString(text) || command_parse(text->valuestring, entry) < 0)
        return fail(EINVAL, "a profile's \"internalCommands\" for %s must list commands", group->program);
    return 0;
}

// With no allowlist, only those that would otherwise be refused.
static int add_commands(struct internal *internal, struct group *group)
{
    struct compiler *compiler = internal->commands->compiler;
    json_each(text, json_member(group->item, "commands")) {
        AUTO_COMMAND_ENTRY struct command_entry entry = {0};
        TRY(parse(group, text, &entry));
        if (!find_sparing(internal, &entry) && !(compiler->flags & PK_TABLES_ALLOWLIST))
            continue;
        if (internal->marked_program != group->program)
            internal->mark = compiler_add_implied_rule(compiler, "commands.internal", group->program);
        internal->marked_program = group->program;
        add_command(internal, group, &entry, internal->mark);
    }
    return 0;
}

static void mark_parent_at(struct nfa *nfa, nfa_node program, const struct command *parent, uint16_t number)
{
    nfa_mark(nfa, arguments_add(nfa, program, parent->description, false, &parent->words), PK_COMMAND_PARENT,
             number, 0);
}

// A parent is known as an allowlist entry is, so that nothing can pass for one by its name.
static void mark_parent(struct internal *internal, const struct command *parent, uint16_t number)
{
    struct nfa *nfa = internal->nfa;
    struct compiler *compiler = internal->commands->compiler;
    if (strchr(parent->program, '/')) {
        AUTO_PATTERN struct pattern pattern =
            pattern_split(parent->program, PATTERN_ALLOWING, compiler->context);
        AUTO_FREE char *literal =
            pattern.literal ? resolve_path(&compiler->for_allows, pattern.literal) : NULL;
        if (literal && !query_allows(compiler->for_allows.writable, literal, true))
            mark_parent_at(nfa, program_by_location(nfa, 0, literal, pattern.wildcards, false), parent,
                           number);
        return;
    }
    AUTO_STRINGS strings files = {0};
    program_find_trusted(internal->commands, parent, &files);
    vector_each(file, &files)
        mark_parent_at(nfa, program_by_name_and_file(nfa, 0, parent->program, *file), parent, number);
}

// Every parent is numbered, whatever the policy, so that a process keeps its commands through a reload. Of
// several that match, the highest counts.
static int add_parents(struct internal *internal, const struct group *group)
{
    struct nfa *nfa = internal->nfa;
    AUTO_FREE char *directories = program_directories(group->description);
    json_each(text, json_member(group->item, "parents")) {
        AUTO_COMMAND_ENTRY struct command_entry entry = {0};
        TRY(parse(group, text, &entry));
        uint32_t number = 1 + intern_add(&internal->parents, text->valuestring, strlen(text->valuestring));
        if (number > PK_MAX_PARENTS)
            return fail(E2BIG, "the profiles' \"internalCommands\" have more than %d parents",
                        PK_MAX_PARENTS);
        if (!group->start)
            continue;
        struct command parent = describe(internal, &entry, directories);
        mark_parent(internal, &parent, (uint16_t)number);
        nfa_join(nfa, nfa_hex(nfa, nfa->roots[PK_ROOT_INTERNAL], number, PK_PARENT_DIGITS), group->start);
    }
    return 0;
}

static void mark_binding(struct internal *internal)
{
    vector_each(restriction, &internal->commands->restrictions) {
        uint16_t mark = restriction->mark;
        if (!intern_holds(&internal->spare_any, &mark, sizeof mark))
            nfa_mark(internal->nfa, restriction->end, PK_COMMAND_BINDS_ALL, mark, 0);
        else if (!intern_holds(&internal->spare_open, &mark, sizeof mark))
            nfa_mark(internal->nfa, restriction->end, PK_COMMAND_BINDS_OPEN, mark, 0);
    }
}

// They are not in the shipped profiles, which every start reads.
static const cJSON *read_built_in(void)
{
    static cJSON *all;
    if (!all) {
        AUTO_FREE char *text = copy_string(embedded_internal_commands);
        cJSON_Minify(text);
        all = must(cJSON_Parse(text));
    }
    return all;
}

static void find_groups(struct internal *internal)
{
    const profiles *all = internal->commands->compiler->input->profiles;
    json_each(list, read_built_in()) {
        const cJSON *description = profiles_describe(all, list->string);
        json_each(item, json_member(description, "internalCommands") ? NULL : list)
            vector_push(&internal->groups, {list->string, description, item});
    }
    vector_each(profile, all) {
        json_each(description, json_member(profile->policy.document, "programs")) {
            json_each(item, json_member(description, "internalCommands"))
                vector_push(&internal->groups, {description->string, description, item});
        }
    }
}

static void internal_free(struct internal *internal)
{
    free(internal->groups.items);
    intern_free(&internal->spare_any);
    intern_free(&internal->spare_open);
    intern_free(&internal->parents);
}

int internal_commands_add(struct commands *commands)
{
    if (!commands->restrictions.count && !(commands->compiler->flags & PK_TABLES_ALLOWLIST))
        return 0;
    CLEANUP(internal_free) struct internal internal = {commands, commands->nfa};
    find_groups(&internal);
    vector_each(group, &internal.groups) {
        TRY(add_commands(&internal, group));
        TRY(add_parents(&internal, group));
    }
    mark_binding(&internal);
    return 0;
}
