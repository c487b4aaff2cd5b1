// Path patterns: `*`, `?` and `[set]` within a component, `**` for any directories, `\` to escape.
#pragma once

#include "automaton/nfa.h"

// Fails with the cause if the pattern is malformed.
int glob_validate(const char *pattern);
bool glob_has_wildcard(const char *pattern, size_t length);
// Appends a part with no wildcards, less its escapes.
void glob_add_unescaped(struct buffer *literal, const char *pattern, size_t length);
// A pattern that matches exactly `literal`. Returns a string to free.
char *glob_quote(const char *literal);

// Adds an absolute `literal` path, then the components of a valid `pattern` (which may be ""), and
// returns the node after the closing slash.
nfa_node glob_add_path(struct nfa *nfa, nfa_node from, const char *literal, const char *pattern);
// The same, but returns the first node at which the match is certain, which for `*secret*` is after
// the "t". Remembering each such match until the slash would multiply the states.
nfa_node glob_add_until_certain(struct nfa *nfa, nfa_node from, const char *literal, const char *pattern);
// Adds a slash and a pattern, and returns the node before the closing slash, from which a path can go on.
nfa_node glob_add_name(struct nfa *nfa, nfa_node from, const char *pattern);
// From a node after a slash, the node after any number of further components.
nfa_node glob_add_directories(struct nfa *nfa, nfa_node from);
// Ends every match in these groups of nodes beneath the pattern.
void glob_prune_beneath(struct nfa *nfa, nfa_node from, const char *pattern, uint8_t groups);
