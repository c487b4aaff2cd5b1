#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/arguments.h"
#include "policy/command.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/pattern.h"

// Entries of several words and no option, between whose words options may come. A policy can have thousands
// more, which match as they are written.
#define MOST_PLAIN_ENTRIES 100

// One file that is many programs. Denying one of them must not deny the file.
static const char *const multi_call_programs[] = {"busybox", "toybox", "coreutils", NULL};

struct command {
    const char *program; // A name, or a path pattern.
    char *const *words;
    size_t count;
    const cJSON *description;
    uint16_t mark;
    uint16_t family;       // If set, only that program's descendants may run it.
    const char *elsewhere; // More directories to find it in.
    bool is_follow_up;     // Any but the first of the commands that an action stands for.
    bool is_listed;        // An entry of the policy, rather than a launcher or a helper.
};

struct commands {
    struct compiler *compiler;
    struct nfa *nfa;
    VECTOR(const cJSON *) families; // Descriptions of the allowed programs that have helpers.
    strings narrowed;               // Names and files of programs that are listed with words.
    struct intern restricted;       // Programs, as entries spell them.
    VECTOR(nfa_node) arguments;     // For each of those, where its arguments start.
    struct intern scanned_again;    // The nodes of programs that have entries in further passes.
    VECTOR(uint32_t) passes;        // For each of those, how many entries.
    size_t plain_entries;
    bool is_too_complex;
    struct intern searches; // Directories and a program.
    strings files_found;    // For each of those, the file or NULL.
};

static nfa_node by_name(struct nfa *nfa, const char *name)
{
    return nfa_word(nfa, nfa->roots[PK_ROOT_PROGRAM_NAME], name);
}

static nfa_node by_location(struct nfa *nfa, uint16_t family, const char *literal, const char *wildcards,
                            bool and_beneath)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_PATH], family, 4);
    node = glob_add_path(nfa, node, literal, wildcards);
    return nfa_word(nfa, and_beneath ? glob_add_directories(nfa, node) : node, "");
}

// Not the device: overlayfs and btrfs report another one than the kernel's inode has.
static nfa_node by_file(struct nfa *nfa, const struct fact *file)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_FILE], file->inode, 16);
    return nfa_word(nfa, nfa_hex(nfa, node, file->size, 16), "");
}

static nfa_node by_name_and_file(struct nfa *nfa, uint16_t family, const char *name, const char *file)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_PAIR], family, 4);
    return nfa_word(nfa, nfa_word(nfa, node, name), file);
}

static char *join_directories(const cJSON *description)
{
    struct buffer joined = {0};
    json_each(directory, json_member(description, "directories"))
        if (cJSON_IsString(directory))
            buffer_format(&joined, ":%s", directory->valuestring);
    return buffer_take(&joined);
}

static void mark_restriction(struct commands *commands, nfa_node node, const struct command *command,
                             unsigned slot)
{
    // A command line too long to read is denied if a block could match the rest, but not for a fault.
    nfa_mark(commands->nfa, node, slot, command->mark, slot == PK_COMMAND_FAULT ? 0 : NFA_BLOCKS);
    if (command->is_follow_up)
        nfa_mark(commands->nfa, node, PK_COMMAND_FOLLOW_UP, command->mark, 0);
}

// Returns the node where the program's next pass starts. When the passes run out, entries share them.
static nfa_node add_pass(struct commands *commands, nfa_node program)
{
    uint32_t *count = intern_item(&commands->scanned_again, &commands->passes, &program, sizeof program);
    uint32_t pass = (*count)++ % PK_MAX_PASSES;
    nfa_mark(commands->nfa, program, PK_COMMAND_PASSES, (uint16_t)(pass + 1), 0);
    return nfa_hex(commands->nfa, nfa_child(commands->nfa, program, NFA_BYTE, PK_PASS_BYTE), pass, 2);
}

static bool needs_pass(struct commands *commands, const struct command *command)
{
    for (size_t index = 0; index < command->count; index++)
        if (*command->words[index] == '-')
            return true;
    return command->count > 1 && commands->plain_entries++ < MOST_PLAIN_ENTRIES;
}

// The words as they are written, and in any order.
static struct any_order restrict_at(struct commands *commands, nfa_node program,
                                    const struct command *command, unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    mark_restriction(commands,
                     arguments_add(nfa, program, command->description, true, command->words, command->count),
                     command, slot);
    if (!needs_pass(commands, command))
        return (struct any_order){0};
    AUTO_REQUIREMENTS struct requirements needs = {0};
    requirements_read(&needs, path_name(command->program), command->description, command->words,
                      command->count);
    struct any_order any = any_order_add(nfa, &needs);
    if (any.start) {
        nfa_join(nfa, add_pass(commands, program), any.start);
        mark_restriction(commands, any.end, command, slot);
    }
    commands->is_too_complex |= !any.start;
    return any;
}

// Has every way to know the file lead to `arguments`.
static void join_file(struct commands *commands, const char *path, nfa_node arguments)
{
    struct nfa *nfa = commands->nfa;
    const struct resolve_options *options = &commands->compiler->for_blocks;
    AUTO_FREE char *file = resolve_path(options, path);
    if (text_is_any(path_name(file), multi_call_programs) && !text_equal(path_name(file), path_name(path))) {
        nfa_join(nfa, by_name(nfa, path_name(path)), arguments);
        return;
    }
    struct fact status = facts_stat_file(options->root, file);
    bool is_file = S_ISREG(status.mode);
    nfa_join(nfa, by_location(nfa, 0, file, "", !is_file), arguments);
    if (is_file)
        nfa_join(nfa, by_file(nfa, &status), arguments);
}

static void join_name(struct commands *commands, const struct command *command, nfa_node arguments)
{
    struct nfa *nfa = commands->nfa;
    AUTO_FREE char *quoted = glob_quote(command->program);
    AUTO_FREE char *anywhere = format_string("**/%s", quoted);
    nfa_join(nfa, by_name(nfa, command->program), arguments);
    nfa_join(nfa, by_location(nfa, 0, "/", anywhere, false), arguments);
    nfa_join(nfa, nfa_word(nfa, by_name(nfa, multi_call_programs[0]), command->program), arguments);

    AUTO_FREE char *own_directories = join_directories(command->description);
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

static void restrict_name(struct commands *commands, const struct command *command, unsigned slot)
{
    struct nfa *nfa = commands->nfa;
    struct any_order any = restrict_at(commands, restricted_program(commands, command, NULL), command, slot);
    if (any.start) {
        nfa_node pass = add_pass(commands, by_name(nfa, multi_call_programs[0]));
        nfa_join(nfa, nfa_word(nfa, pass, command->program), any.start);
    }
    if (!command->count || !json_is_true(command->description, "dashedCommands"))
        return;
    AUTO_FREE char *name = format_string("%s-%s", command->program, command->words[0]);
    nfa_node dashed = by_name(nfa, name);
    mark_restriction(commands, arguments_add(nfa, dashed, NULL, true, command->words + 1, command->count - 1),
                     command, slot);
    if (any.after_command && *command->words[0] != '-')
        nfa_join(nfa, add_pass(commands, dashed), any.after_command);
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
        restrict_at(commands, by_location(commands->nfa, 0, literal, pattern.wildcards, true), command, slot);
    }
}

// From the name, so that a process keeps its helpers through a reload. Never 0.
static uint16_t family_of(const cJSON *description)
{
    unsigned hash = 0;
    for (const char *at = description->string; *at; at++)
        hash = hash * 131 + (unsigned char)*at;
    return (uint16_t)(hash % UINT16_MAX + 1);
}

static void allow_at(struct commands *commands, nfa_node program, const struct command *command)
{
    struct nfa *nfa = commands->nfa;
    nfa_node node = arguments_add(nfa, program, command->description, false, command->words, command->count);
    nfa_mark(nfa, node, PK_COMMAND_ALLOW, command->mark, 0);
    if (command->is_listed && !command->count)
        nfa_mark(nfa, node, PK_COMMAND_WHOLE, command->mark, 0);
    if (!json_member(command->description, "helpers"))
        return;
    nfa_mark(nfa, node, PK_COMMAND_FAMILY, family_of(command->description), 0);
    vector_each(family, &commands->families)
        if (*family == command->description)
            return;
    vector_push(&commands->families, command->description);
}

static void narrow(struct commands *commands, nfa_node program, const char *name_or_file,
                   const struct command *command)
{
    nfa_mark(commands->nfa, program, PK_COMMAND_NARROWED, command->mark, 0);
    strings_add(&commands->narrowed, name_or_file);
}

// `file` is where `path` leads.
static void allow_file(struct commands *commands, const char *path, const char *file,
                       const struct command *command)
{
    struct nfa *nfa = commands->nfa;
    const char *name = path_name(path), *real_name = path_name(file);
    allow_at(commands, by_name_and_file(nfa, command->family, name, file), command);
    // python3 starts itself again as python3.11. Other real names may be another program's, as busybox is.
    if (text_starts_with(real_name, name) && !text_equal(real_name, name))
        allow_at(commands, by_name_and_file(nfa, command->family, real_name, file), command);
    if (command->is_listed && command->count)
        narrow(commands, by_location(nfa, 0, file, "", false), file, command);
}

// A program often has dozens of entries, so each search is made once.
static const char *first_found(struct commands *commands, const char *directories, const char *program)
{
    const struct resolve_options *options = &commands->compiler->for_allows;
    AUTO_FREE char *search = format_string("%s/%s", directories, program);
    uint32_t number = intern_add(&commands->searches, search, strlen(search));
    if (number == commands->files_found.count) {
        AUTO_FREE char *found = resolve_first_program(options, directories, program);
        strings_keep(&commands->files_found, found ? resolve_path(options, found) : NULL);
    }
    return commands->files_found.items[number];
}

static void allow_by_name(struct commands *commands, const struct command *command)
{
    AUTO_FREE char *own_directories = join_directories(command->description);
    const char *places[] = {commands->compiler->context->search_path, own_directories, command->elsewhere};
    const char *previous = "";
    for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
        const char *file = places[index] ? first_found(commands, places[index], command->program) : NULL;
        if (file && !text_equal(file, previous))
            allow_file(commands, command->program, previous = file, command);
    }
    if (command->is_listed && command->count)
        narrow(commands, by_name(commands->nfa, command->program), command->program, command);
}

static void allow_command(struct commands *commands, const struct command *command)
{
    if (!strchr(command->program, '/')) {
        allow_by_name(commands, command);
        return;
    }
    AUTO_PATTERN struct pattern pattern =
        pattern_split(command->program, PATTERN_ALLOWING, commands->compiler->context);
    if (!pattern.literal)
        return;
    AUTO_FREE char *literal = resolve_path(&commands->compiler->for_allows, pattern.literal);
    if (S_ISREG(resolve_mode(&commands->compiler->for_allows, literal)) && !*pattern.wildcards) {
        allow_file(commands, pattern.literal, literal, command);
    } else {
        nfa_node program = by_location(commands->nfa, command->family, literal, pattern.wildcards, true);
        allow_at(commands, program, command);
        if (command->is_listed && command->count)
            narrow(commands, program, literal, command);
    }
}

// A shell expands ~ before the program sees it, so `rm -r ~` would never match as it is written.
static void restrict_with_home(struct commands *commands, struct command command, unsigned slot)
{
    const char *home = commands->compiler->context->home;
    AUTO_STRINGS strings words = {0};
    bool has_changed = false;
    for (size_t index = 0; home && index < command.count; index++) {
        const char *word = command.words[index];
        bool is_in_home = text_equal(word, "~") || text_starts_with(word, "~/");
        strings_format(&words, "%s%s", is_in_home ? home : "", word + is_in_home);
        has_changed |= is_in_home;
    }
    command.words = words.items;
    if (has_changed)
        restrict_command(commands, &command, slot);
}

// `shape` gives everything but the program and its words.
static int add_text(struct commands *commands, const char *text, struct command shape, unsigned slot)
{
    AUTO_STRINGS strings words = {0};
    TRY(command_split(text, &words));
    shape.program = words.items[0];
    shape.words = words.items + 1;
    shape.count = words.count - 1;
    shape.description = profiles_describe(commands->compiler->input->profiles, path_name(shape.program));
    if (slot != PK_COMMAND_ALLOW) {
        restrict_command(commands, &shape, slot);
        restrict_with_home(commands, shape, slot);
    } else if (commands->compiler->flags & PK_TABLES_ALLOWLIST) {
        allow_command(commands, &shape);
    }
    if (commands->is_too_complex)
        return fail(E2BIG, "%s: \"%.200s\" needs more states than the limit; use fewer words",
                    commands->compiler->input->policy->file, text);
    return 0;
}

static int add_texts(struct commands *commands, const cJSON *texts, struct command shape, unsigned slot)
{
    json_each(text, texts) {
        shape.is_follow_up = text != texts->child;
        if (!cJSON_IsString(text))
            return fail(EINVAL, "a profile's \"%s\" must be a list of commands", texts->string);
        TRY(add_text(commands, text->valuestring, shape, slot));
    }
    return 0;
}

static int add_list(struct commands *commands, const entries *list, unsigned slot)
{
    vector_each(entry, list) {
        struct command shape = {.mark = compiler_add_rule(commands->compiler, entry), .is_listed = true};
        TRY(add_text(commands, entry->text, shape, slot));
    }
    return 0;
}

static int add_action(struct commands *commands, const struct entry *entry)
{
    const char *answer = entry->value->valuestring;
    unsigned slot = text_equal(answer, "allow")  ? PK_COMMAND_ALLOW
                    : text_equal(answer, "deny") ? PK_COMMAND_DENY
                                                 : PK_COMMAND_APPROVAL;
    struct command shape = {.mark = compiler_add_rule(commands->compiler, entry), .is_listed = true};
    const cJSON *meanings = profiles_action(commands->compiler->input->profiles, entry->text);
    TRY(meanings ? add_texts(commands, meanings, shape, slot) : add_text(commands, entry->text, shape, slot));
    // Once it is approved, it must not then fail for want of an allowlist entry.
    if (slot != PK_COMMAND_APPROVAL)
        return 0;
    return meanings ? add_texts(commands, meanings, shape, PK_COMMAND_ALLOW)
                    : add_text(commands, entry->text, shape, PK_COMMAND_ALLOW);
}

static int add_launchers(struct commands *commands)
{
    static const char *const launchers[] = {"sh", "bash", "env"};
    for (size_t index = 0; index < ARRAY_LENGTH(launchers); index++) {
        struct command shape = {
            .mark = compiler_add_implied_rule(commands->compiler, "commands.launchers", launchers[index]),
            .elsewhere = "/bin:/usr/bin"};
        TRY(add_text(commands, launchers[index], shape, PK_COMMAND_ALLOW));
    }
    const char *client = commands->compiler->context->client;
    static const char *const inside[][2] = {
        {"why", "baseline:why"}, {"hook", "baseline:hook"}, {UNDO_CHECKOUT_ARGUMENT, "baseline:checkout"}};
    for (size_t index = 0; client && index < ARRAY_LENGTH(inside); index++) {
        struct command command = {
            .words = (char *[]){(char *)inside[index][0]},
            .count = 1,
            .mark = compiler_add_implied_rule(commands->compiler, inside[index][1], client)};
        AUTO_FREE char *file = resolve_path(&commands->compiler->for_allows, client);
        allow_file(commands, client, file, &command);
    }
    return 0;
}

static void add_launched(struct commands *commands)
{
    struct compiler *compiler = commands->compiler;
    const char *path = compiler->context->launched_file, *name = path_name(compiler->context->launched);
    AUTO_FREE char *file = resolve_path(&compiler->for_blocks, path);
    if (strings_contain(&commands->narrowed, name) || strings_contain(&commands->narrowed, file))
        return;
    struct command command = {.mark = compiler_add_implied_rule(compiler, "commands.launched", path),
                              .description = profiles_describe(compiler->input->profiles, name)};
    allow_at(commands, by_name_and_file(commands->nfa, 0, name, file), &command);
}

// A helper may have helpers of its own, so the list can grow meanwhile.
static int add_helpers(struct commands *commands)
{
    for (size_t index = 0; index < commands->families.count; index++) {
        const cJSON *description = commands->families.items[index];
        AUTO_FREE char *directories = join_directories(description);
        struct command shape = {
            .mark = compiler_add_implied_rule(commands->compiler, "commands.helpers", description->string),
            .family = family_of(description),
            .elsewhere = directories};
        TRY(add_texts(commands, json_member(description, "helpers"), shape, PK_COMMAND_ALLOW));
    }
    return 0;
}

static void add_traits(struct commands *commands)
{
    struct nfa *nfa = commands->nfa;
    nfa_mark(nfa, by_location(nfa, 0, "/", "**/ld-*.so*", false), PK_COMMAND_TRAITS, PK_TRAIT_LOADER, 0);
    AUTO_STRINGS strings relays = {0};
    resolve_program(&commands->compiler->for_allows, "/usr/bin:/bin", "env", &relays);
    vector_each(path, &relays) {
        AUTO_FREE char *file = resolve_path(&commands->compiler->for_allows, *path);
        nfa_mark(nfa, by_name_and_file(nfa, 0, "env", file), PK_COMMAND_TRAITS, PK_TRAIT_RELAY, 0);
    }
}

static int add_all(struct commands *commands)
{
    const struct compile_input *input = commands->compiler->input;
    const struct policy *policy = input->policy;
    bool has_allowlist = policy->has_list[LIST_COMMANDS_ALLOWED];
    add_traits(commands);
    if (has_allowlist) {
        commands->compiler->flags |= PK_TABLES_ALLOWLIST;
        TRY(add_launchers(commands));
    }
    TRY(add_list(commands, &policy->lists[LIST_COMMANDS_ALLOWED], PK_COMMAND_ALLOW));
    TRY(add_list(commands, &policy->lists[LIST_COMMANDS_DENIED], PK_COMMAND_DENY));
    TRY(add_list(commands, &policy->lists[LIST_TRIP_COMMANDS], PK_COMMAND_TRIPWIRE));
    TRY(add_list(commands, &policy->lists[LIST_FAULT_COMMANDS], PK_COMMAND_FAULT));
    vector_each(action, &policy->lists[LIST_ACTIONS])
        TRY(add_action(commands, action));
    if (has_allowlist && input->context->launched && !input->is_ceiling)
        add_launched(commands);
    if (input->grants)
        TRY(add_list(commands, &input->grants->lists[LIST_COMMANDS_ALLOWED], PK_COMMAND_ALLOW));
    return add_helpers(commands);
}

int compile_commands(struct compiler *compiler)
{
    struct commands commands = {.compiler = compiler, .nfa = &compiler->nfa};
    int result = add_all(&commands);
    free(commands.families.items);
    strings_free(&commands.narrowed);
    intern_free(&commands.restricted);
    free(commands.arguments.items);
    intern_free(&commands.scanned_again);
    free(commands.passes.items);
    intern_free(&commands.searches);
    strings_free(&commands.files_found);
    return result;
}
