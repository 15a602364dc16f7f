#include "orchestrator/upload/uploader/http.h"

#include <curl/curl.h>

#include "native/base/clock.h"
#include "native/base/text.h"
#include "orchestrator/upload/settings.h"
#include "orchestrator/upload/uploader/credentials.h"

/* It includes the lookup, and a resolver gives a silent name server 5 s before it asks the next. */
#define CONNECT_SECONDS_MAX 15L
#define USUAL_TIME_MAX (20 * SECOND)
#define STALLED_SECONDS_MAX 90L
#define USUAL_REPLY_MAX (16 * KIB)
#define RETRY_AFTER_SECONDS_MAX 3600

#define SET(http, option, value) ((void)curl_easy_setopt((http)->curl, CURLOPT_##option, value))

struct http {
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    char *server; /* all of the URL that a log may show */
    struct credentials credentials;
    size_t reply_max;
    struct buffer reply;
    CURLcode result;
};

struct http *http_new(void)
{
    struct http *http = NEW(struct http);
    http->curl = curl_easy_init();
    if (!http->curl)
        out_of_memory();
    return http;
}

static void forget_target(struct http *http)
{
    curl_easy_reset(http->curl);
    curl_url_cleanup(STEAL(http->url));
    curl_slist_free_all(STEAL(http->headers));
    free(STEAL(http->server));
    credentials_done(&http->credentials);
    buffer_done(&http->reply);
}

void http_free(struct http *http)
{
    if (!http)
        return;
    forget_target(http);
    curl_easy_cleanup(http->curl);
    free(http);
}

static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = nullptr;
    (void)curl_url_get(url, part, &text, flags);
    char *copy = copy_setting(text);
    curl_free(text);
    return copy;
}

static CURLUcode set_url(struct http *http, const struct http_target *target)
{
    http->url = curl_url();
    CURLUcode code = curl_url_set(http->url, CURLUPART_URL, target->server->url, 0);
    if (code != CURLUE_OK)
        return code;
    SET(http, CURLU, http->url);
    AUTO_FREE char *host = url_part(http->url, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(http->url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    http->server = format_text("%s at %s:%s", target->title, host, port);
    if (!target->path)
        return CURLUE_OK;

    AUTO_FREE char *base = url_part(http->url, CURLUPART_PATH, 0);
    if (text_ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    AUTO_FREE char *path =
        format_text("%s%s", base, text_ends_with(base, target->path) ? "" : target->path);
    return curl_url_set(http->url, CURLUPART_PATH, path, 0);
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct http *http = context;
    size_t kept = LESSER(size * count, http->reply_max - http->reply.count);
    buffer_append(&http->reply, bytes, kept);
    return kept;
}

void http_add_header(struct http *http, const char *name, const char *value)
{
    if (!value || strpbrk(value, "\r\n"))
        return;
    AUTO_FREE char *line = format_text("%s: %s", name, value);
    http->headers = curl_slist_append(http->headers, line);
    if (!http->headers)
        out_of_memory();
}

static void set_pem(struct http *http, CURLoption option, char *pem)
{
    if (pem)
        (void)curl_easy_setopt(http->curl, option,
                               (&(struct curl_blob){pem, strlen(pem), CURL_BLOB_COPY}));
}

/* The tarball's libcurl knows only where Debian keeps these. */
static void trust_the_system(struct http *http)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    };
    for (size_t i = 0; i < LENGTH(bundles); i++)
        if (access(bundles[i], R_OK) == 0) {
            SET(http, CAINFO, bundles[i]);
            SET(http, PROXY_CAINFO, bundles[i]);
            return;
        }
}

/* By default libcurl verifies TLS, takes proxies from the environment and follows nothing. */
static void set_transport(struct http *http, const struct destination_settings *server)
{
    char *const *texts = http->credentials.texts;
    trust_the_system(http);
    set_pem(http, CURLOPT_CAINFO_BLOB, texts[TASK_CA]);
    if (texts[TASK_CA])
        SET(http, CAPATH, (char *)nullptr);
    set_pem(http, CURLOPT_SSLCERT_BLOB, texts[TASK_CERTIFICATE]);
    set_pem(http, CURLOPT_SSLKEY_BLOB, texts[TASK_KEY]);
    SET(http, KEYPASSWD, "");
    if (server->unverified) {
        SET(http, SSL_VERIFYPEER, 0L);
        SET(http, SSL_VERIFYHOST, 0L);
    }
    if (server->proxy) {
        SET(http, PROXY, strcmp(server->proxy, "off") == 0 ? "" : server->proxy);
        SET(http, NOPROXY, "");
    }
}

static void set_identity(struct http *http, const struct http_target *target)
{
    char **texts = http->credentials.texts;
    if (target->token_header) {
        http_add_header(http, target->token_header, texts[TASK_TOKEN]);
    } else if (texts[TASK_TOKEN]) {
        SET(http, HTTPAUTH, CURLAUTH_BEARER);
        SET(http, XOAUTH2_BEARER, texts[TASK_TOKEN]);
    }
    if (target->server->user) {
        SET(http, USERNAME, target->server->user);
        SET(http, PASSWORD, texts[TASK_PASSWORD]);
    } else {
        /* Only so that it is kept from messages. */
        texts[TASK_PASSWORD] = url_part(http->url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    }
    http_add_header(http, "X-Scope-OrgID", target->server->tenant);
}

char *http_aim(struct http *http, const struct http_target *target)
{
    forget_target(http);
    CURLUcode code = set_url(http, target);
    if (code != CURLUE_OK)
        return format_text("that URL: %s; give one like http://HOST:4040", curl_url_strerror(code));
    char *problem = credentials_read(target->files, &http->credentials);
    if (problem)
        return problem;

    set_transport(http, target->server);
    set_identity(http, target);
    http->reply_max = target->reply_max ? target->reply_max : USUAL_REPLY_MAX;
    u64 time_max = target->time_max ? target->time_max : USUAL_TIME_MAX;
    SET(http, TIMEOUT_MS, (long)(time_max / MILLISECOND));
    SET(http, CONNECTTIMEOUT, CONNECT_SECONDS_MAX);
    SET(http, NOSIGNAL, 1L);
    SET(http, USERAGENT, "stackweave/" STACKWEAVE_VERSION);
    SET(http, WRITEFUNCTION, keep_reply);
    SET(http, WRITEDATA, http);
    return nullptr;
}

struct http_reply http_request(struct http *http, const char *method, const struct buffer *body)
{
    SET(http, HTTPHEADER, http->headers);
    SET(http, CUSTOMREQUEST, method);
    if (body) {
        SET(http, POSTFIELDS, body->count ? (const char *)body->items : "");
        SET(http, POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
    }
    http->reply.count = 0;
    http->result = curl_easy_perform(http->curl);

    struct http_reply reply = {.complete = http->result == CURLE_OK, .size = http->reply.count};
    buffer_append(&http->reply, "", 1);
    reply.body = (const char *)http->reply.items;
    curl_off_t seconds = 0;
    (void)curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &seconds);
    reply.retry_after = (u64)LESSER(GREATER(seconds, 0), RETRY_AFTER_SECONDS_MAX) * SECOND;
    (void)curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &reply.status);
    /* 100 Continue is no verdict. */
    reply.status = reply.status < 200 ? 0 : reply.status;
    return reply;
}

struct http_reply http_download(struct http *http, size_t (*take)(char *, size_t, size_t, void *),
                                void *context)
{
    SET(http, WRITEFUNCTION, take);
    SET(http, WRITEDATA, context);
    SET(http, LOW_SPEED_LIMIT, (long)KIB);
    SET(http, LOW_SPEED_TIME, STALLED_SECONDS_MAX);
    return http_request(http, "GET", nullptr);
}

const char *http_reply_header(struct http *http, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(http->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : nullptr;
}

static const char *advice(long status)
{
    if (status / 100 == 3)
        return "redirects are not followed, so give the final URL";
    if (status == 401 || status == 403)
        return "check the credentials and the tenant";
    if (status == 404 || status == 405)
        return "check the URL and the format";
    if (status == 413 || status == 429)
        return "raise the server's limits";
    return "see the server's log";
}

char *http_problem(const struct http *http, const struct http_reply *reply, const char *message)
{
    if (http->result == CURLE_PEER_FAILED_VERIFICATION)
        return format_text("%s: its certificate is not trusted, or is for another name; check the "
                           "URL and the CA file",
                           http->server);
    if (!reply->status || (!reply->complete && reply->status == 200 && !message))
        return format_text("%s: %s; check the URL, the server and any proxy", http->server,
                           curl_easy_strerror(http->result));
    bool shown = message && *message && !credentials_appear_in(&http->credentials, message);
    return format_text("%s: HTTP %ld%s%.300s; %s", http->server, reply->status, shown ? ", " : "",
                       shown ? message : "", advice(reply->status));
}
