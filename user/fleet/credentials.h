// A credentials file: who its holder is, where the servers are, and what each proves to the other.
#pragma once

#include "base/json.h"

#define CREDENTIALS_VERSION 1
#define CREDENTIALS_MAX_BYTES (64 << 10)
// Names an administrator's file.
#define CREDENTIALS_VARIABLE "PICKET_FLEET"
#define CREDENTIALS_IN_HOME ".config/picket/fleet.json"

struct fleet_credentials {
    cJSON *json; // Owns the strings below.
    const char *name;
    bool is_admin;
    strings servers;                           // Each is HOST:PORT.
    const char *authority, *certificate, *key; // PEM. All NULL if it asks for plaintext.
};

// Fails unless it can name a host or an administrator: a part of a subject, with no wildcard.
int fleet_name_check(const char *name);
// No message quotes the text, which holds a private key.
int fleet_credentials_parse(const char *text, struct fleet_credentials *credentials);
// With a NULL path, from where the variable says, or else from the home directory.
int fleet_credentials_load(const char *path, struct fleet_credentials *credentials);

struct server_address {
    char host[254]; // Without brackets.
    unsigned port;
};

// Splits HOST:PORT, where an IPv6 address is in brackets.
int server_address_split(const char *text, struct server_address *address);
