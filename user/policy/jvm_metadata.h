// What Maven's .pom and Gradle's .module files say that an artifact needs.
#pragma once

#include "base/memory.h"

struct jvm_needs {
    strings artifacts;  // "GROUP:NAME", which may still refer to a ${property}.
    strings properties; // "NAME=VALUE"
};

#define AUTO_JVM_NEEDS CLEANUP(jvm_needs_free)

// These append what they understand, and never fail. What only sets a version is left out, or a company's
// bill of materials would lead to all its artifacts.
void jvm_metadata_scan_pom(const char *text, struct jvm_needs *needs);
void jvm_metadata_scan_module(const char *text, struct jvm_needs *needs);
// For Gradle's descriptor.bin, which is its own record of either.
void jvm_metadata_scan_descriptor(const char *bytes, size_t length, struct jvm_needs *needs);
// Replaces the first `${name}`. Returns a string to free, or NULL if there is none.
char *jvm_metadata_substitute(const char *text, const char *name, const char *value);
void jvm_needs_free(struct jvm_needs *needs);
