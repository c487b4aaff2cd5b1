// Entries that restrict: denials, approvals, tripwires and faults.
#include "automaton/glob.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/arguments.h"
#include "policy/command_compiler.h"
#include "policy/facts.h"
#include "policy/pattern.h"

// Entries of several words and no option, between whose words options may come. A policy can have thousands
// more, which match as they are written.
#define MOST_PLAIN_ENTRIES 100

// One file that is many programs. Denying one of them must not deny the file.
static const char *const multi_call_programs[] = {"busybox", "toybox", "coreutils", NULL};

// Not the device: overlayfs and btrfs report another one than the kernel's inode has.
static nfa_node by_file(struct nfa *nfa, const struct fact *file)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_FILE], file->inode, 16);
    return nfa_word(nfa, nfa_hex(nfa, node, file->size, 16), "");
}

static void mark_restriction(struct commands *commands, nfa_node start, nfa_node node,
                             const struct command *command, unsigned slot)
{
    // A command line too long to read is denied if a block could match the rest, but not for a fault.
    nfa_mark(commands->nfa, node, slot, command->mark, slot == PK_COMMAND_FAULT ? 0 : NFA_BLOCKS);
    if (command->is_follow_up)
        nfa_mark(commands->nfa, node, PK_COMMAND_FOLLOW_UP, command->mark, 0);
    if (slot == PK_COMMAND_DENY || slot == PK_COMMAND_APPROVAL)
        vector_push(&commands->restrictions,
                    {copy_string(path_name(command->program)), start, node, command->mark});
}

// Returns the node where the program's next pass starts. When the passes run out, entries share them.
static nfa_node add_pass(struct commands *commands, nfa_node program)
{
    uint32_t *count = intern_item(&commands->scanned_again, &commands->passes, &program, sizeof program);
    uint32_t pass = (*count)++ % PK_MAX_PASSES;
    nfa_mark(commands->nfa, program, PK_COMMAND_PASSES, (uint16_t)(pass + 1), 0);
    return nfa_hex(commands->nfa, nfa_child(commands->nfa, program, NFA_BYTE, PK_PASS_BYTE), pass, 2);
}

static bool has_run(const word_list *words)
{
    vector_each(word, words)
        if (word->kind == WORD_RUN)
            return true;
    return false;
}

static bool needs_pass(struct commands *commands, const word_list *words)
{
    vector_each(word, words)
        if (*word->text == '-' || word->kind == WORD_RUN)
            return true;
    return words->count > 1 && commands->plain_entries++ < MOST_PLAIN_ENTRIES;
}

// Adds the words as they are written. With a `*` between them they would multiply the states of other
// entries, so they then get a pass: the one that `*pass` starts, or if that is 0 a new one, to be put there.
static void add_as_written(struct commands *commands, nfa_node program, nfa_node *pass,
                           const struct command *command, unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    if (command->is_respelling)
        return;
    nfa_node start = program;
    const cJSON *description = command->description;
    if (has_run(&command->words)) {
        // Telling the options before the words apart by name would take twenty times the states.
        description = NULL;
        start = nfa_add_node(nfa);
        if (*pass)
            nfa_join(nfa, start, *pass);
        *pass = start;
    }
    nfa_node end = arguments_add(nfa, start, description, true, &command->words);
    mark_restriction(commands, start, end, command, slot);
}

// The words as they are written, and in any order.
static struct any_order restrict_at(struct commands *commands, nfa_node program,
                                    const struct command *command, unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    struct any_order any = {0};
    if (needs_pass(commands, &command->words)) {
        AUTO_REQUIREMENTS struct requirements needs = {0};
        requirements_read(&needs, path_name(command->program), command->description, &command->words);
        any = any_order_add(nfa, &needs);
        commands->is_too_complex |= !any.start;
    }
    if (any.start)
        mark_restriction(commands, any.start, any.end, command, slot);
    add_as_written(commands, program, &any.start, command, slot);
    if (any.start)
        nfa_join(nfa, add_pass(commands, program), any.start);
    return any;
}

// Has every way to know the file lead to `arguments`.
static void join_file(struct commands *commands, const char *path, nfa_node arguments)
{
    struct nfa *nfa = commands->nfa;
    const struct resolve_options *options = &commands->compiler->for_blocks;
    AUTO_FREE char *file = resolve_path(options, path);
    if (text_is_any(path_name(file), multi_call_programs) && !text_equal(path_name(file), path_name(path))) {
        nfa_join(nfa, program_by_name(nfa, path_name(path)), arguments);
        return;
    }
    struct fact status = facts_stat_file(options->root, file);
    bool is_file = S_ISREG(status.mode);
    nfa_join(nfa, program_by_location(nfa, 0, file, "", !is_file), arguments);
    if (is_file)
        nfa_join(nfa, by_file(nfa, &status), arguments);
}

static void join_name(struct commands *commands, const struct command *command, nfa_node arguments)
{
    struct nfa *nfa = commands->nfa;
    AUTO_FREE char *quoted = glob_quote(command->program);
    AUTO_FREE char *anywhere = format_string("**/%s", quoted);
    nfa_join(nfa, program_by_name(nfa, command->program), arguments);
    nfa_join(nfa, program_by_location(nfa, 0, "/", anywhere, false), arguments);
    nfa_join(nfa, nfa_word(nfa, program_by_name(nfa, multi_call_programs[0]), command->program), arguments);

    AUTO_FREE char *own_directories = program_directories(command->description);
    AUTO_FREE char *everywhere =
        format_string("%s:" SYSTEM_PATH "%s", commands->compiler->context->search_path, own_directories);
    AUTO_STRINGS strings found = {0};
    resolve_program(&commands->compiler->for_blocks, everywhere, command->program, &found);
    vector_each(path, &found)
        join_file(commands, *path, arguments);
}

// A program is known in many ways. They all lead to one node, so that its entries' words are spelt out once.
// `path` is NULL for a program that is given by name.
static nfa_node restricted_program(struct commands *commands, const struct command *command, const char *path)
{
    nfa_node *arguments =
        intern_item(&commands->restricted, &commands->arguments, command->program, strlen(command->program));
    if (!*arguments) {
        *arguments = nfa_add_node(commands->nfa);
        if (path)
            join_file(commands, path, *arguments);
        else
            join_name(commands, command, *arguments);
    }
    return *arguments;
}

// The first word is then part of the program's name, as in git-push.
static void restrict_dashed(struct commands *commands, const struct command *command, nfa_node pass,
                            unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    struct word first = command->words.items[0];
    AUTO_FREE char *name = format_string("%s-%s", command->program, first.text);
    nfa_node dashed =
        arguments_add_word(nfa, nfa->roots[PK_ROOT_PROGRAM_NAME], (struct word){name, first.kind});
    struct command rest = *command;
    rest.program = name;
    rest.description = NULL;
    rest.words = (word_list){command->words.items + 1, command->words.count - 1};
    add_as_written(commands, dashed, &pass, &rest, slot);
    if (pass)
        nfa_join(nfa, add_pass(commands, dashed), pass);
}

static void restrict_name(struct commands *commands, const struct command *command, unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    struct any_order any = restrict_at(commands, restricted_program(commands, command, NULL), command, slot);
    if (any.start) {
        nfa_node pass = add_pass(commands, program_by_name(nfa, multi_call_programs[0]));
        nfa_join(nfa, nfa_word(nfa, pass, command->program), any.start);
    }
    if (command->words.count && json_is_true(command->description, "dashedCommands") &&
        *command->words.items[0].text != '-' && command->words.items[0].kind != WORD_RUN)
        restrict_dashed(commands, command, any.after_command, slot);
}

static void restrict_command(struct commands *commands, const struct command *command, unsigned slot)
{
    if (!strchr(command->program, '/')) {
        restrict_name(commands, command, slot);
        return;
    }
    AUTO_PATTERN struct pattern pattern =
        pattern_split(command->program, PATTERN_ALLOWING, commands->compiler->context);
    if (pattern.literal && !*pattern.wildcards) {
        restrict_at(commands, restricted_program(commands, command, pattern.literal), command, slot);
    } else if (pattern.literal) {
        AUTO_FREE char *literal = resolve_path(&commands->compiler->for_blocks, pattern.literal);
        restrict_at(commands, program_by_location(commands->nfa, 0, literal, pattern.wildcards, true),
                    command, slot);
    }
}

// With other words in place of the first.
static void restrict_starting(struct commands *commands, struct command command, const struct word *start,
                              size_t count, unsigned slot)
{
    AUTO_VECTOR word_list words = {0};
    for (size_t index = 0; index < count; index++)
        vector_push(&words, start[index]);
    for (size_t index = 1; index < command.words.count; index++)
        vector_push(&words, command.words.items[index]);
    command.words = words;
    restrict_command(commands, &command, slot);
}

// Whether the subcommand has another spelling for any of the words.
static bool spells_otherwise(const struct syntax *program, const char *subcommand, const word_list *words)
{
    CLEANUP(syntax_free) struct syntax syntax = syntax_of_command(program, subcommand);
    vector_each(word, words) {
        AUTO_FREE char *name = must(strndup(word->text, strcspn(word->text, "=")));
        if (*name != '-' || !name[1])
            continue;
        if (name[1] != '-')
            name[2] = '\0';
        vector_each(option, &syntax.options)
            vector_each(spelling, &option->spellings)
                if (text_starts_with(*spelling, name))
                    return true;
    }
    return false;
}

// How an option is spelt depends on the subcommand. So where a wildcard stands for that, as in `git *
// --force`, the entry is added again for each subcommand that has such an option.
static void restrict_subcommands(struct commands *commands, const struct command *command, unsigned slot)
{
    const struct word *first = command->words.items, run = {"", WORD_RUN};
    if (command->words.count < 2 || first->kind == WORD_EXACT) {
        restrict_command(commands, command, slot);
        return;
    }
    CLEANUP(syntax_free)
    struct syntax syntax = syntax_of_program(path_name(command->program), command->description);
    bool is_run = first->kind == WORD_RUN;
    if (is_run && syntax.commands) {
        restrict_starting(commands, *command, NULL, 0, slot);
        restrict_starting(commands, *command, (struct word[]){{"", WORD_PREFIX}, run}, 2, slot);
        if (json_member(syntax.commands, first[1].text))
            return;
    } else {
        restrict_command(commands, command, slot);
    }
    struct command respelt = *command;
    respelt.is_respelling = true;
    json_each(subcommand, syntax.commands) {
        const char *name = subcommand->string;
        if (name && text_starts_with(name, first->text) && spells_otherwise(&syntax, name, &command->words))
            restrict_starting(commands, respelt, (struct word[]){{name}, run}, 1 + is_run, slot);
    }
}

// A shell expands ~ before the program sees it, so `rm -r ~` would never match as it is written.
static void restrict_with_home(struct commands *commands, struct command command, unsigned slot)
{
    const char *home = commands->compiler->context->home;
    AUTO_STRINGS strings expanded = {0};
    AUTO_VECTOR word_list words = {0};
    vector_each(word, &command.words) {
        struct word copy = *word;
        if (home && (text_equal(copy.text, "~") || text_starts_with(copy.text, "~/")))
            copy.text = strings_format(&expanded, "%s%s", home, copy.text + 1);
        vector_push(&words, copy);
    }
    command.words = words;
    if (expanded.count)
        restrict_subcommands(commands, &command, slot);
}

void restrictions_add(struct commands *commands, const struct command *command, unsigned slot)
{
    restrict_subcommands(commands, command, slot);
    restrict_with_home(commands, *command, slot);
}
