#pragma once

// Builds a file into the program as the string embedded_NAME. The Makefile must list it as a prerequisite.
#define EMBED(name, path)                                                                                    \
    __asm__(".pushsection .rodata\nembedded_" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char embedded_##name[] __attribute__((visibility("hidden")));
