#include "bundle/keys.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

#define SECRET_MARK "picket-fleet-secret-1 "
#define PUBLIC_MARK "picket-fleet-key-1 "
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"
#define MAX_FILE_BYTES (64 << 10)

static int write_new(const char *path, const char *mark, const unsigned char *bytes, size_t length,
                     mode_t mode)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return errno == EEXIST
                   ? fail(EEXIST, "%s exists, and a key is never replaced; name another file", path)
                   : fail_errno("cannot make %s", path);
    AUTO_FREE char *encoded = base64_encode(bytes, length);
    AUTO_FREE char *line = format_string("%s%s\n", mark, encoded);
    if (descriptor_write(file, line, strlen(line)) == 0 && fsync(file) == 0)
        return 0;
    int result = fail_errno("cannot write %s", path);
    unlink(path);
    return result;
}

int key_generate(const char *path, struct public_key *made)
{
    unsigned char seed[crypto_sign_SEEDBYTES], secret[crypto_sign_SECRETKEYBYTES];
    randombytes_buf(seed, sizeof seed);
    crypto_sign_seed_keypair(made->bytes, secret, seed);
    TRY(write_new(path, SECRET_MARK, seed, sizeof seed, 0600));
    AUTO_FREE char *public_path = format_string("%s.pub", path);
    int result = write_new(public_path, PUBLIC_MARK, made->bytes, sizeof made->bytes, 0644);
    if (result < 0)
        unlink(path);
    return result;
}

// Returns the mode. *start is past any byte order mark.
static int read_keys(const char *path, struct buffer *text, char **start)
{
    struct stat status;
    TRY(file_read(AT_FDCWD, path, MAX_FILE_BYTES, text));
    *start = text->bytes + (text_starts_with(text->bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    // A pipe, as in --key <(…), is nobody else's.
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (int)status.st_mode : 0;
}

// Whatever follows the key is a comment.
static bool read_line(const char *line, const char *mark, unsigned char *bytes, size_t length)
{
    return text_starts_with(line, mark) &&
           base64_decode(line + strlen(mark), strcspn(line + strlen(mark), SPACE), bytes, length);
}

int key_load(const char *path, signing_keys *keys)
{
    AUTO_BUFFER struct buffer text = {0};
    char *start = NULL;
    int mode = read_keys(path, &text, &start);
    if (mode < 0)
        return fail(-mode, "%s; `picket fleet keygen` makes a key, and --key names one", error_message());
    unsigned char seed[crypto_sign_SEEDBYTES];
    if (!read_line(start + strspn(start, SPACE), SECRET_MARK, seed, sizeof seed))
        return fail(EINVAL, "%s is not a signing key%s", path,
                    strstr(start, PUBLIC_MARK) ? ", but its public part; name the file without .pub" : "");
    if (mode & S_IRWXO)
        return fail(EPERM, "%s holds a signing key, and is open to every user. Fix: chmod 600 %s", path,
                    path);
    struct signing_key key;
    crypto_sign_seed_keypair(key.public_part.bytes, key.secret, seed);
    vector_push(keys, key);
    return 0;
}

int public_keys_load(const char *path, public_keys *keys)
{
    AUTO_BUFFER struct buffer text = {0};
    char *rest = NULL;
    int mode = read_keys(path, &text, &rest);
    TRY(mode);
    if (mode & S_IWOTH)
        return fail(EPERM, "%s holds trusted keys, and every user can write it. Fix: chmod 644 %s", path,
                    path);
    size_t before = keys->count, number = 1;
    for (char *line; (line = strsep(&rest, "\n")); number++) {
        line += strspn(line, SPACE);
        if (!*line || *line == '#')
            continue;
        struct public_key key;
        if (!read_line(line, PUBLIC_MARK, key.bytes, sizeof key.bytes))
            return fail(EINVAL, "%s:%zu: %s; copy the line from a .pub file that `picket fleet keygen` made",
                        path, number,
                        text_starts_with(line, SECRET_MARK) ? "this is a secret key" : "not a public key");
        vector_push(keys, key);
    }
    return keys->count > before ? 0 : fail(ENOKEY, "%s holds no key; add the line from a .pub file", path);
}

bool public_keys_contain(const public_keys *keys, const struct public_key *key)
{
    vector_each(held, keys)
        if (memcmp(held->bytes, key->bytes, sizeof key->bytes) == 0)
            return true;
    return false;
}
