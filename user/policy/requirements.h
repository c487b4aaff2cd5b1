// What a restricting entry asks of a command line, once its words are read as the program would read them.
#pragma once

#include "policy/command.h"
#include "policy/syntax.h"

// Both limits only make an entry match more: further operands may be anywhere, and further requirements are
// dropped.
#define MOST_LEADING 3
#define MOST_ANYWHERE 14

// An option, or a word that follows one or a `*` in the entry. It may be anywhere on the line.
struct requirement {
    const struct syntax *syntax; // The program's or the subcommand's: where on the line it counts.
    strings spellings;           // None for a word.
    enum arity arity;
    struct word value;  // The word, or the value that the option must have. Its text is NULL for neither.
    const char *prefix; // If set, any option that starts so will do, besides the spellings.
    // The option is unknown, so the next requirement, a word, may be its value or an operand.
    bool may_own_next;
};

struct requirements {
    struct syntax program, command;
    word_list leading; // The first operands, in order.
    VECTOR(struct requirement) anywhere;
    bool has_passed_run; // A `*` has ended the first operands.
};

#define AUTO_REQUIREMENTS CLEANUP(requirements_free)

// `needs` starts as zeros, points into `words`, and must not be moved.
void requirements_read(struct requirements *needs, const char *program, const cJSON *description,
                       const word_list *words);
// The syntax in force after so many operands.
const struct syntax *requirements_syntax(const struct requirements *needs, size_t operands);
void requirements_free(struct requirements *needs);
