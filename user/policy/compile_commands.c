#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/arguments.h"
#include "policy/command_compiler.h"
#include "policy/pattern.h"

static void allow_at(struct commands *commands, nfa_node program, const struct command *command)
{
    struct nfa *nfa = commands->nfa;
    nfa_node node = arguments_add(nfa, program, command->description, false, &command->words);
    nfa_mark(nfa, node, PK_COMMAND_ALLOW, command->mark, 0);
    if (command->is_listed && !command->words.count)
        nfa_mark(nfa, node, PK_COMMAND_WHOLE, command->mark, 0);
    program_bring_helpers(commands, node, command->description);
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
    allow_at(commands, program_by_name_and_file(nfa, command->family, name, file), command);
    // python3 starts itself again as python3.11. Other real names may be another program's, as busybox is.
    if (text_starts_with(real_name, name) && !text_equal(real_name, name))
        allow_at(commands, program_by_name_and_file(nfa, command->family, real_name, file), command);
    if (command->is_listed && command->words.count)
        narrow(commands, program_by_location(nfa, 0, file, "", false), file, command);
}

static void allow_by_name(struct commands *commands, const struct command *command)
{
    AUTO_STRINGS strings files = {0};
    program_find_trusted(commands, command, &files);
    vector_each(file, &files)
        allow_file(commands, command->program, *file, command);
    if (command->is_listed && command->words.count)
        narrow(commands, program_by_name(commands->nfa, command->program), command->program, command);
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
        nfa_node program =
            program_by_location(commands->nfa, command->family, literal, pattern.wildcards, true);
        allow_at(commands, program, command);
        if (command->is_listed && command->words.count)
            narrow(commands, program, literal, command);
    }
}

// `shape` gives everything but the program and its words.
static int add_text(struct commands *commands, const char *text, struct command shape, unsigned slot)
{
    AUTO_COMMAND_ENTRY struct command_entry entry = {0};
    TRY(command_parse(text, &entry));
    shape.program = entry.program;
    shape.words = entry.words;
    shape.description = profiles_describe(commands->compiler->input->profiles, path_name(shape.program));
    if (slot != PK_COMMAND_ALLOW)
        restrictions_add(commands, &shape, slot);
    else if (commands->compiler->flags & PK_TABLES_ALLOWLIST)
        allow_command(commands, &shape);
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
            .words = {&(struct word){inside[index][0]}, 1},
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
    allow_at(commands, program_by_name_and_file(commands->nfa, 0, name, file), &command);
}

// A helper may have helpers of its own, so the list can grow meanwhile.
static int add_helpers(struct commands *commands)
{
    for (size_t index = 0; index < commands->families.count; index++) {
        const cJSON *description = commands->families.items[index];
        AUTO_FREE char *directories = program_directories(description);
        struct command shape = {
            .mark = compiler_add_implied_rule(commands->compiler, "commands.helpers", description->string),
            .family = program_family(description),
            .elsewhere = directories};
        TRY(add_texts(commands, json_member(description, "helpers"), shape, PK_COMMAND_ALLOW));
    }
    return 0;
}

static void add_traits(struct commands *commands)
{
    struct nfa *nfa = commands->nfa;
    nfa_mark(nfa, program_by_location(nfa, 0, "/", "**/ld-*.so*", false), PK_COMMAND_TRAITS, PK_TRAIT_LOADER,
             0);
    AUTO_STRINGS strings relays = {0};
    resolve_program(&commands->compiler->for_allows, "/usr/bin:/bin", "env", &relays);
    vector_each(path, &relays) {
        AUTO_FREE char *file = resolve_path(&commands->compiler->for_allows, *path);
        nfa_mark(nfa, program_by_name_and_file(nfa, 0, "env", file), PK_COMMAND_TRAITS, PK_TRAIT_RELAY, 0);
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
    TRY(internal_commands_add(commands));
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
    vector_each(restriction, &commands.restrictions)
        free(restriction->program);
    free(commands.restrictions.items);
    intern_free(&commands.searches);
    strings_free(&commands.files_found);
    return result;
}
