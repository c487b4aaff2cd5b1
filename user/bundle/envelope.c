#include "bundle/envelope.h"

#include "base/error.h"

#define SIGNATURE_MARK "signature "
#define FORMAT_LINE "picket-bundle 1\n"
#define KEY_LETTERS (BASE64_BYTES(crypto_sign_PUBLICKEYBYTES) - 1)
#define SIGNATURE_LETTERS (BASE64_BYTES(crypto_sign_BYTES) - 1)
#define SIGNATURE_LINE_BYTES (strlen(SIGNATURE_MARK) + KEY_LETTERS + 1 + SIGNATURE_LETTERS + 1)

struct signature {
    struct public_key key;
    unsigned char bytes[crypto_sign_BYTES];
};

const public_keys skip_verification = {0};

void digest_hex(const void *bytes, size_t length, char digest[DIGEST_BYTES])
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, bytes, length);
    sodium_bin2hex(digest, DIGEST_BYTES, hash, sizeof hash);
}

static int check_size(size_t length)
{
    return length > MAX_BUNDLE_BYTES ? fail(EFBIG, "the bundle has %zu bytes, and the limit is %d MiB",
                                            length, MAX_BUNDLE_BYTES >> 20)
                                     : 0;
}

int envelope_seal(const char *body, const signing_keys *keys, struct buffer *sealed)
{
    if (keys->count > MAX_SIGNATURES)
        return fail(E2BIG, "a bundle can have up to %d signatures", MAX_SIGNATURES);
    AUTO_FREE char *part = format_string(FORMAT_LINE "%s\n", body);
    vector_each(key, keys) {
        unsigned char signature[crypto_sign_BYTES];
        crypto_sign_detached(signature, NULL, (const unsigned char *)part, strlen(part), key->secret);
        AUTO_FREE char *name = public_key_format(&key->public_part);
        AUTO_FREE char *encoded = base64_encode(signature, sizeof signature);
        buffer_format(sealed, SIGNATURE_MARK "%s %s\n", name, encoded);
    }
    buffer_add_string(sealed, part);
    return check_size(sealed->length);
}

static bool starts_with(const char *bytes, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static bool read_signature(const char *line, struct signature *signature)
{
    const char *key = line + strlen(SIGNATURE_MARK), *encoded = key + KEY_LETTERS + 1;
    return base64_decode(key, KEY_LETTERS, signature->key.bytes, sizeof signature->key.bytes) &&
           base64_decode(encoded, SIGNATURE_LETTERS, signature->bytes, sizeof signature->bytes) &&
           encoded[-1] == ' ' && encoded[SIGNATURE_LETTERS] == '\n';
}

static int verify(const struct signature *signatures, size_t count, const char *part, size_t length,
                  const public_keys *trusted)
{
    if (!count)
        return fail(EBADMSG, "the bundle is unsigned");
    bool names_trusted_key = false;
    for (const struct signature *signature = signatures; signature < signatures + count; signature++) {
        if (!public_keys_contain(trusted, &signature->key))
            continue;
        if (crypto_sign_verify_detached(signature->bytes, (const unsigned char *)part, length,
                                        signature->key.bytes) == 0)
            return 0;
        names_trusted_key = true;
    }
    if (names_trusted_key)
        return fail(EBADMSG, "the bundle is altered: it does not match its signature");
    AUTO_FREE char *name = public_key_format(&signatures[0].key);
    return fail(EKEYREJECTED, "the bundle is signed by the key %s, which is not trusted", name);
}

int envelope_open(const char *bytes, size_t length, const public_keys *trusted, struct envelope *envelope)
{
    TRY(check_size(length));
    struct signature signatures[MAX_SIGNATURES];
    size_t count = 0;
    for (; starts_with(bytes, length, SIGNATURE_MARK); count++) {
        if (count == MAX_SIGNATURES || length < SIGNATURE_LINE_BYTES ||
            !read_signature(bytes, &signatures[count]))
            return fail(EBADMSG, "the bundle is altered: its signatures are malformed");
        bytes += SIGNATURE_LINE_BYTES;
        length -= SIGNATURE_LINE_BYTES;
    }
    if (trusted != &skip_verification)
        TRY(verify(signatures, count, bytes, length, trusted));
    if (!starts_with(bytes, length, FORMAT_LINE))
        return fail(EPROTO, "the bundle is not in a format that this version of picket knows");
    *envelope = (struct envelope){bytes + strlen(FORMAT_LINE), length - strlen(FORMAT_LINE)};
    digest_hex(bytes, length, envelope->digest);
    return 0;
}
