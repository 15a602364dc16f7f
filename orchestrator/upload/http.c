#include "orchestrator/upload/http.h"

#include <curl/curl.h>
#include <jansson.h>

#include "native/base/clock.h"
#include "native/base/log.h"
#include "native/base/text.h"

#define CONNECT_SECONDS_MAX 5L
#define REQUEST_SECONDS_MAX 20L
#define TRIES_MAX 5
#define FIRST_BACKOFF (200 * MILLISECOND)
/* No try starts later than this after the first. */
#define RETRY_WINDOW (15 * SECOND)
#define REPLY_KEPT_MAX (16 * KIB)

struct http {
    const struct backend *backend;
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    char *server; /* all of the URL that a log may show */
    struct buffer reply;
};

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    (void)curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    char *copy = duplicate_text(text ? text : "");
    curl_free(text);
    return copy;
}

static int refuse_url(const char *cause)
{
    return log_error(-EINVAL, "cannot upload to that URL: %s; give one like http://HOST:4040",
                     cause);
}

static int parse_url(struct http *http, const char *url)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return refuse_url("it starts with neither http:// nor https://");
    /* Else a part of a password would be taken for the host, and be logged. */
    const char *authority = strstr(url, "://") + strlen("://");
    if (strchr(authority + strcspn(authority, "/?#"), '@'))
        return log_error(-EINVAL, "cannot upload to that URL: it has an @ after a /, ? or #; "
                                  "percent-encode those in a password");
    CURLUcode code = curl_url_set(http->url, CURLUPART_URL, url, 0);
    if (code != CURLUE_OK)
        return refuse_url(curl_url_strerror(code));

    AUTO_FREE char *host = url_part(http->url, CURLUPART_HOST);
    AUTO_FREE char *port = url_part(http->url, CURLUPART_PORT);
    http->server = format_text("%s:%s", host, port);

    AUTO_FREE char *base = url_part(http->url, CURLUPART_PATH);
    if (text_ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    const char *ending = text_ends_with(base, http->backend->path) ? "" : http->backend->path;
    AUTO_FREE char *path = format_text("%s%s", base, ending);
    code = curl_url_set(http->url, CURLUPART_PATH, path, 0);
    return code == CURLUE_OK ? 0 : refuse_url(curl_url_strerror(code));
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    buffer_append(reply, bytes, LESSER(size * count, REPLY_KEPT_MAX - reply->count));
    return size * count;
}

int http_open(const char *url, const struct backend *backend, struct http **ret)
{
    AUTO(http) *http = NEW(struct http);
    http->backend = backend;
    http->curl = curl_easy_init();
    http->url = curl_url();
    AUTO_FREE char *content_type = format_text("Content-Type: %s", backend->content_type);
    http->headers = curl_slist_append(NULL, content_type);
    if (!http->curl || !http->url || !http->headers)
        out_of_memory();
    int r = parse_url(http, url);
    if (r < 0)
        return r;

    /* By default libcurl verifies TLS, takes proxies from the environment and follows nothing. */
    (void)curl_easy_setopt(http->curl, CURLOPT_CURLU, http->url);
    (void)curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, http->headers);
    (void)curl_easy_setopt(http->curl, CURLOPT_USERAGENT, "stackweave/" STACKWEAVE_VERSION);
    (void)curl_easy_setopt(http->curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS_MAX);
    (void)curl_easy_setopt(http->curl, CURLOPT_TIMEOUT, REQUEST_SECONDS_MAX);
    (void)curl_easy_setopt(http->curl, CURLOPT_WRITEFUNCTION, keep_reply);
    (void)curl_easy_setopt(http->curl, CURLOPT_WRITEDATA, &http->reply);
    *ret = STEAL(http);
    return 0;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_url_cleanup(http->url);
    curl_slist_free_all(http->headers);
    buffer_done(&http->reply);
    free(http->server);
    free(http);
}

void http_pause(u64 duration)
{
    struct timespec time = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    (void)nanosleep(&time, NULL);
}

static const char *advice(long status)
{
    if (status / 100 == 3)
        return "redirects are not followed, so give the final URL";
    if (status == 401 || status == 403)
        return "check the user and password in the URL";
    if (status == 404 || status == 405)
        return "give the server's base URL";
    if (status == 413 || status == 429)
        return "raise the server's ingestion limits";
    return "see the server's log";
}

static int report_refusal(const struct http *http, long status)
{
    json_auto_t *reply = json_loadb((const char *)http->reply.items, http->reply.count, 0, NULL);
    const char *message = json_string_value(json_object_get(reply, "message"));
    return log_error(-EREMOTEIO, "cannot upload to %s at %s: HTTP %ld%s%.300s; %s",
                     http->backend->name, http->server, status, message ? ", " : "",
                     message ? message : "", advice(status));
}

static bool is_network_fault(CURLcode code)
{
    return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
           code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
           code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING ||
           code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
}

int http_post(struct http *http, const struct buffer *body)
{
    (void)curl_easy_setopt(http->curl, CURLOPT_POSTFIELDS, body->items);
    (void)curl_easy_setopt(http->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
    u64 deadline = clock_now() + RETRY_WINDOW;
    u64 backoff = FIRST_BACKOFF;
    for (int tries = 1;; tries++, backoff *= 2) {
        long status = 0;
        http->reply.count = 0;
        CURLcode code = curl_easy_perform(http->curl);
        (void)curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
        if (status / 100 == 2)
            return 0;

        bool transient = status ? http->backend->is_transient(status) : is_network_fault(code);
        if (transient && tries < TRIES_MAX && clock_now() + backoff < deadline) {
            http_pause(backoff / 2 + arc4random_uniform((u32)(backoff / 2)));
            continue;
        }
        if (status)
            return report_refusal(http, status);
        return log_error(-ECOMM,
                         "cannot upload to %s at %s: %s; check the URL, the server and "
                         "any proxy",
                         http->backend->name, http->server, curl_easy_strerror(code));
    }
}
