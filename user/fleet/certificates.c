#include "fleet/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sodium.h>

#include "base/error.h"
#include "base/files.h"

// Long, because credentials are revoked instead. An expiry that nobody remembers would disconnect the whole
// fleet.
#define VALID_DAYS (20 * 365)
// For machines whose clocks are behind.
#define BACKDATED_DAYS 2
#define MAX_PAIR_BYTES (64 << 10)

static bool extend(X509V3_CTX *context, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, context, kind, value);
    bool is_added = extension && X509_add_ext(context->subject_cert, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const char *purpose, const char *other_names)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    if (issuer == certificate)
        return extend(&context, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
               extend(&context, NID_key_usage, "critical,keyCertSign") &&
               extend(&context, NID_subject_key_identifier, "hash");
    return extend(&context, NID_basic_constraints, "critical,CA:FALSE") &&
           extend(&context, NID_key_usage, "critical,digitalSignature") &&
           extend(&context, NID_authority_key_identifier, "keyid") &&
           extend(&context, NID_ext_key_usage, purpose) &&
           extend(&context, NID_subject_alt_name, other_names);
}

int pair_issue(const struct identity_pair *authority, const char *purpose, const char *name,
               const char *other_names, struct identity_pair *pair)
{
    X509 *made = pair->certificate = must(X509_new());
    const struct identity_pair *issuer = authority ? authority : pair;
    uint64_t serial;
    randombytes_buf(&serial, sizeof serial);
    bool is_made = (pair->key = EVP_EC_gen("P-256")) && X509_set_pubkey(made, pair->key) &&
                   X509_set_version(made, X509_VERSION_3) &&
                   ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial) &&
                   X509_time_adj_ex(X509_getm_notBefore(made), -BACKDATED_DAYS, 0, NULL) &&
                   X509_time_adj_ex(X509_getm_notAfter(made), VALID_DAYS, 0, NULL) &&
                   X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                                              (const unsigned char *)name, -1, -1, 0) &&
                   X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
                   add_extensions(made, issuer->certificate, purpose, other_names) &&
                   X509_sign(made, issuer->key, EVP_sha256());
    if (!is_made)
        return fail(EINVAL, "cannot make a certificate for %s: %s", name,
                    ERR_reason_error_string(ERR_get_error()) ?: "OpenSSL gives no reason");
    return 0;
}

char *pair_text(const struct identity_pair *pair, enum pair_part parts)
{
    BIO *memory = must(BIO_new(BIO_s_mem()));
    bool is_written =
        (!(parts & PAIR_CERTIFICATE) || PEM_write_bio_X509(memory, pair->certificate)) &&
        (!(parts & PAIR_KEY) || PEM_write_bio_PrivateKey(memory, pair->key, NULL, NULL, 0, NULL, NULL));
    char *bytes;
    long length = BIO_get_mem_data(memory, &bytes);
    char *text = must(is_written ? strndup(bytes, (size_t)length) : NULL);
    BIO_free(memory);
    return text;
}

int pair_save(const struct identity_pair *pair, const char *path)
{
    AUTO_FREE char *both = pair_text(pair, PAIR_CERTIFICATE | PAIR_KEY);
    return file_replace(path, both, 0600);
}

int pair_load(const char *path, struct identity_pair *pair)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, path, MAX_PAIR_BYTES, &text));
    BIO *memory = must(BIO_new_mem_buf(text.bytes, (int)text.length));
    pair->certificate = PEM_read_bio_X509(memory, NULL, NULL, "");
    pair->key = PEM_read_bio_PrivateKey(memory, NULL, NULL, "");
    BIO_free(memory);
    if (!pair->certificate || !pair->key || !X509_check_private_key(pair->certificate, pair->key))
        return fail(EINVAL, "%s does not hold a certificate and its key; restore it from a backup", path);
    return 0;
}

void pair_free(struct identity_pair *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
}
