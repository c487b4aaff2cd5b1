// What the parts that compile command rules share.
#pragma once

#include "policy/command.h"
#include "policy/compiler.h"

struct command {
    const char *program; // A name, or a path pattern.
    word_list words;     // Borrowed.
    const cJSON *description;
    uint16_t mark;
    uint16_t family;       // If set, only that program's descendants may run it.
    const char *elsewhere; // More directories to find it in.
    bool is_follow_up;     // Any but the first of the commands that an action stands for.
    bool is_respelling;    // It only adds other spellings of options to an entry that is there already.
    bool is_listed;        // An entry of the policy, rather than a launcher or a helper.
};

// Where the automaton matches the arguments for a denial or an approval.
struct restriction {
    char *program; // Its name, or the last component of its pattern.
    nfa_node start, end;
    uint16_t mark;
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
    VECTOR(struct restriction) restrictions;
    size_t plain_entries;
    bool is_too_complex;
    struct intern searches; // Directories and a program.
    strings files_found;    // For each of those, the file or NULL.
};

// compile_programs.c: the ways to know a program. Each returns the node where its arguments start.
nfa_node program_by_name(struct nfa *nfa, const char *name);
nfa_node program_by_location(struct nfa *nfa, uint16_t family, const char *literal, const char *wildcards,
                             bool and_beneath);
nfa_node program_by_name_and_file(struct nfa *nfa, uint16_t family, const char *name, const char *file);
// The "directories" of a program's profile data, as a search path. Returns a string to free.
char *program_directories(const cJSON *description);
// Appends the files that an allowed name stands for: none that the sandbox could have written.
void program_find_trusted(struct commands *commands, const struct command *command, strings *files);

// Has a match at `node` bring the helpers of the program that `description` is about, if it has any.
void program_bring_helpers(struct commands *commands, nfa_node node, const cJSON *description);
uint16_t program_family(const cJSON *description);

// compile_internal.c: once all restrictions are there, and before the helpers.
int internal_commands_add(struct commands *commands);

// compile_restrictions.c
void restrictions_add(struct commands *commands, const struct command *command, unsigned slot);
