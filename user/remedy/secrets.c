#include "remedy/secrets.h"

#include <fnmatch.h>

#include "base/files.h"
#include "base/text.h"

// clang-format off
static const char *const secret_names[] = {
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keytab", "*.kdbx", "*.ppk", "*.tfstate", "*.env",
    "auth.json", "kubeconfig", ".htpasswd", ".my.cnf", ".*_history",
    ".mozilla", "google-chrome", "cookies", "cookies.sqlite", "login data", NULL,
};
// These count alone or as the last word of a name, with no extension or one of a data file.
static const char *const secret_words[] = {
    "secret", "secrets", "credential", "credentials", "token", "password", "passwords", "apikey", "key", NULL,
};
static const char *const data_extensions[] = {".json", ".yaml", ".yml", ".toml", ".ini", ".txt", ".xml", ".conf", NULL};
static const char *const public_names[] = {"*cacert*.pem", "ca.pem", "ca-*.pem", "cert.pem", "*chain.pem", "roots.pem", NULL};
// Libraries have modules and fixtures with every such name.
static const char *const library_directories[] = {"node_modules", "site-packages", "dist-packages", NULL};

static const char *const controlling_sockets[] = {
    "*docker*.sock", "*containerd*", "*podman*", "*crio.sock", "*/lxd/*", "*/incus/*", "*/libvirt/*", "*snapd*.socket",
    "*/systemd/private", "*system_bus_socket", "/run/user/*/bus", "*/dbus-*", "*/.X11-unix*", "*/tmux-*",
    "*/ssh-*/agent.*", "*ssh-agent*", "*ssh_agent*", "*S.gpg-agent*", "*/keyring/*", NULL,
};
static const char *const system_directories[] = {
    "/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/var/spool", NULL,
};
// clang-format on

#define MATCHES(text, patterns) text_matches_any(text, patterns, FNM_CASEFOLD)

static bool name_looks_secret(char *name)
{
    if (MATCHES(name, secret_names))
        return !MATCHES(name, public_names);
    char *extension = strrchr(name, '.');
    if (extension && MATCHES(extension, data_extensions))
        *extension = '\0';
    const char *word = name + strlen(name);
    while (word > name && !strchr("-_.", word[-1]))
        word--;
    return MATCHES(word, secret_words);
}

bool path_looks_secret(const char *path)
{
    AUTO_FREE char *components = copy_string(path);
    for (char *rest = components, *name; (name = strsep(&rest, "/"));) {
        if (MATCHES(name, library_directories))
            return false;
        if (name_looks_secret(name))
            return true;
    }
    return false;
}

bool socket_gives_control(const char *path)
{
    return MATCHES(path, controlling_sockets);
}

bool path_steers_host(const char *path, const char *search_path)
{
    if (text_matches_any(path, system_directories, FNM_LEADING_DIR))
        return true;
    AUTO_FREE char *directories = copy_string(search_path);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));)
        if (*directory == '/' && (path_is_within(directory, path) || path_is_within(path, directory)))
            return true;
    return false;
}
