#include "log/chain.h"

#define VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define LINK_KEY ",\"link\":"
#define HASH_KEY ",\"hash\":\""
#define SIGNATURE_KEY ",\"sig\":\""
#define LONGEST_SEAL 200

char *base64_encode(const unsigned char *bytes, size_t length)
{
    return sodium_bin2base64(allocate(BASE64_BYTES(length)), BASE64_BYTES(length), bytes, length, VARIANT);
}

char *public_key_format(const struct public_key *key)
{
    return base64_encode(key->bytes, sizeof key->bytes);
}

bool base64_decode(const char *text, size_t text_length, unsigned char *bytes, size_t length)
{
    // libsodium 1.0.18 takes any byte above 127 for an underscore.
    for (size_t at = 0; at < text_length; at++)
        if ((unsigned char)text[at] > 127)
            return false;
    size_t decoded;
    return sodium_base642bin(bytes, length, text, text_length, NULL, &decoded, NULL, VARIANT) == 0 &&
           decoded == length;
}

static void digest(const struct chain *before, const char *text, size_t length, unsigned char *hash,
                   size_t hash_bytes)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, hash_bytes);
    crypto_generichash_update(&state, before->hash, sizeof before->hash);
    crypto_generichash_update(&state, (const unsigned char *)text, length);
    crypto_generichash_final(&state, hash, hash_bytes);
}

static void add_base64(struct buffer *lines, const char *key, const unsigned char *bytes, size_t length)
{
    char text[BASE64_BYTES(crypto_sign_BYTES)];
    buffer_add_string(lines, key);
    buffer_add_string(lines, sodium_bin2base64(text, BASE64_BYTES(length), bytes, length, VARIANT));
    buffer_add_byte(lines, '"');
}

static void add_link(struct buffer *lines, uint64_t link)
{
    buffer_add_string(lines, LINK_KEY);
    buffer_add_number(lines, link);
}

static void finish(const struct chain *before, const struct chain *after, struct buffer *lines, size_t start,
                   const struct signing_key *signer)
{
    add_base64(lines, HASH_KEY, after->hash, sizeof after->hash);
    if (signer) {
        unsigned char message[crypto_generichash_BYTES], signature[crypto_sign_BYTES];
        digest(before, lines->bytes + start, lines->length - start, message, sizeof message);
        crypto_sign_detached(signature, NULL, message, sizeof message, signer->secret);
        add_base64(lines, SIGNATURE_KEY, signature, sizeof signature);
    }
    buffer_add_string(lines, "}\n");
}

void chain_extend(struct chain *chain, uint64_t links, struct buffer *lines, size_t start,
                  const struct signing_key *signer)
{
    struct chain after = {.link = chain->link + links};
    add_link(lines, after.link);
    digest(chain, lines->bytes + start, lines->length - start, after.hash, sizeof after.hash);
    finish(chain, &after, lines, start, signer);
    *chain = after;
}

void chain_seal_alone(struct buffer *lines, size_t start, const struct signing_key *signer)
{
    chain_extend(&(struct chain){0}, 0, lines, start, signer);
}

void chain_bridge(const struct chain *from, const struct chain *to, struct buffer *lines, size_t start,
                  const struct signing_key *signer)
{
    add_link(lines, to->link);
    finish(from, to, lines, start, signer);
}

// Moves *at past the key, the value and its closing quote.
static bool read_base64(const char **at, const char *end, const char *key, unsigned char *bytes,
                        size_t length)
{
    size_t key_length = strlen(key), text_length = BASE64_BYTES(length) - 1;
    if ((size_t)(end - *at) <= key_length + text_length || memcmp(*at, key, key_length) != 0 ||
        (*at)[key_length + text_length] != '"' ||
        !base64_decode(*at + key_length, text_length, bytes, length))
        return false;
    *at += key_length + text_length + 1;
    return true;
}

bool seal_read_link(const char *line, size_t length, struct seal *seal)
{
    const char *end = line + length, *at = NULL;
    for (const char *from = length > LONGEST_SEAL ? end - LONGEST_SEAL : line;
         (from = memmem(from, (size_t)(end - from), LINK_KEY, strlen(LINK_KEY)));)
        at = from += strlen(LINK_KEY);
    if (!at)
        return false;
    *seal = (struct seal){0};
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        seal->chain.link = seal->chain.link * 10 + (uint64_t)(*at - '0');
    seal->hashed_length = (size_t)(at - line);
    return true;
}

bool seal_read(const char *line, size_t length, struct seal *seal)
{
    if (!seal_read_link(line, length, seal))
        return false;
    const char *end = line + length, *at = line + seal->hashed_length;
    if (!read_base64(&at, end, HASH_KEY, seal->chain.hash, sizeof seal->chain.hash))
        return false;
    seal->signed_length = (size_t)(at - line);
    seal->is_signed = read_base64(&at, end, SIGNATURE_KEY, seal->signature, sizeof seal->signature);
    return end - at == 1 && *at == '}';
}

bool seal_has_right_hash(const struct seal *seal, const char *line, const struct chain *before)
{
    unsigned char hash[CHAIN_HASH_BYTES];
    digest(before, line, seal->hashed_length, hash, sizeof hash);
    return memcmp(hash, seal->chain.hash, sizeof hash) == 0;
}

bool seal_is_signed_by(const struct seal *seal, const char *line, const struct chain *before,
                       const struct public_key *key)
{
    unsigned char message[crypto_generichash_BYTES];
    digest(before, line, seal->signed_length, message, sizeof message);
    return seal->is_signed &&
           crypto_sign_verify_detached(seal->signature, message, sizeof message, key->bytes) == 0;
}
