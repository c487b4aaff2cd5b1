// How the log writes an address and a file's identity.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/tables.h"

// "address:port", with an IPv6 address in brackets. Returns a string to free.
char *endpoint_format(const struct pk_endpoint *endpoint);
// Tells a program's file from its copies, as the matcher does. Returns a string to free.
char *file_id_format(uint64_t inode, uint64_t size);
bool file_id_parse(const char *text, uint64_t *inode, uint64_t *size);
