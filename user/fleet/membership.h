// A credentials file: who its holder is, where the servers are, and what each proves to the other.
#pragma once

#include "base/json.h"

#define MEMBERSHIP_VERSION 1
#define MEMBERSHIP_MAX_BYTES (64 << 10)
// Names an administrator's file.
#define MEMBERSHIP_VARIABLE "PICKET_FLEET"
#define MEMBERSHIP_IN_HOME ".config/picket/fleet.json"

struct membership {
    cJSON *json; // Owns the strings below.
    const char *name;
    bool is_admin;
    strings servers;                           // Each is HOST:PORT.
    const char *authority, *certificate, *key; // PEM. All NULL if it asks for plaintext.
};

// No message quotes the text, which holds a private key.
int membership_parse(const char *text, struct membership *membership);
// With a NULL path, from where the variable says, or else from the home directory.
int membership_load(const char *path, struct membership *membership);
void membership_free(struct membership *membership);

// Splits HOST:PORT, where an IPv6 address is in brackets. *host is to be freed, and has none.
int server_address_split(const char *address, char **host, unsigned *port);
