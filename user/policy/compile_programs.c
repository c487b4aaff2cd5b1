#include "automaton/glob.h"
#include "base/text.h"
#include "policy/command_compiler.h"

nfa_node program_by_name(struct nfa *nfa, const char *name)
{
    return nfa_word(nfa, nfa->roots[PK_ROOT_PROGRAM_NAME], name);
}

nfa_node program_by_location(struct nfa *nfa, uint16_t family, const char *literal, const char *wildcards,
                             bool and_beneath)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_PATH], family, 4);
    node = glob_add_path(nfa, node, literal, wildcards);
    return nfa_word(nfa, and_beneath ? glob_add_directories(nfa, node) : node, "");
}

nfa_node program_by_name_and_file(struct nfa *nfa, uint16_t family, const char *name, const char *file)
{
    nfa_node node = nfa_hex(nfa, nfa->roots[PK_ROOT_PROGRAM_PAIR], family, 4);
    return nfa_word(nfa, nfa_word(nfa, node, name), file);
}

char *program_directories(const cJSON *description)
{
    struct buffer joined = {0};
    json_each(directory, json_member(description, "directories"))
        if (cJSON_IsString(directory))
            buffer_format(&joined, ":%s", directory->valuestring);
    return buffer_take(&joined);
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

void program_find_trusted(struct commands *commands, const struct command *command, strings *files)
{
    AUTO_FREE char *own_directories = program_directories(command->description);
    const char *places[] = {commands->compiler->context->search_path, own_directories, command->elsewhere};
    for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
        const char *file = places[index] ? first_found(commands, places[index], command->program) : NULL;
        if (file)
            strings_add_unique(files, file);
    }
}

// From the name, so that a process keeps its helpers through a reload. Never 0.
uint16_t program_family(const cJSON *description)
{
    unsigned hash = 0;
    for (const char *at = description->string; *at; at++)
        hash = hash * 131 + (unsigned char)*at;
    return (uint16_t)(hash % UINT16_MAX + 1);
}

void program_bring_helpers(struct commands *commands, nfa_node node, const cJSON *description)
{
    if (!json_member(description, "helpers"))
        return;
    nfa_mark(commands->nfa, node, PK_COMMAND_FAMILY, program_family(description), 0);
    vector_each(family, &commands->families)
        if (*family == description)
            return;
    vector_push(&commands->families, description);
}
