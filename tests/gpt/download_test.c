// scripts/download-model.sh, against a server on the loopback interface.

#include "fixture.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char manifest[] =
    "owner/name revision\n"
    "weights 10 84d89877f0d4041efb6bf91a16f0248f2fd573e6af05c19f96bedb9f882f7882\n";

#define WHOLE "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
#define REST "HTTP/1.1 206 Partial\r\nContent-Range: bytes 4-9/10\r\nContent-Length: 6\r\n\r\n"

// Gives each connection the next response, and logs the requests.
static void serve(int listener, const char *const *responses, const char *log_path) {
    FILE *log = fopen(log_path, "w");
    if (!log)
        return;
    for (; *responses; responses++) {
        int descriptor = accept(listener, NULL, NULL);
        FILE *connection = descriptor < 0 ? NULL : fdopen(descriptor, "r");
        if (!connection)
            break; // The listener was shut down.
        for (char line[256]; fgets(line, sizeof line, connection) && line[0] != '\r';)
            fputs(line, log);
        send(descriptor, *responses, strlen(*responses), MSG_NOSIGNAL);
        fclose(connection);
    }
    fclose(log);
}

typedef struct Server {
    int listener;
    pid_t process;
    char url[32];
} Server;

// Listens on a free port of a loopback address, and logs to a file of the model's folder.
static Server start_server(const char *host, const char *const *responses, const char *log_name) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {inet_addr(host)}};
    socklen_t size = sizeof address;
    Server server = {.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    ck_assert(server.listener >= 0 &&
              bind(server.listener, (struct sockaddr *)&address, size) == 0 &&
              listen(server.listener, 4) == 0 &&
              getsockname(server.listener, (struct sockaddr *)&address, &size) == 0);
    snprintf(server.url, sizeof server.url, "http://%s:%d", host, ntohs(address.sin_port));
    server.process = fork();
    if (server.process == 0) {
        serve(server.listener, responses, model_file(log_name));
        _exit(0);
    }
    return server;
}

static void stop_server(Server server) {
    shutdown(server.listener, SHUT_RDWR);
    close(server.listener);
    ck_assert_int_eq(waitpid(server.process, NULL, 0), server.process);
}

static Outcome download_from(const char *const *responses) {
    Server server = start_server("127.0.0.1", responses, "requests");
    setenv("HF_ENDPOINT", server.url, 1);
    setenv("no_proxy", "127.0.0.1,127.0.0.2", 1);
    const char *script = SOURCE_DIR "/scripts/download-model.sh";
    write_whole_file(model_file("manifest"), (Text){manifest, sizeof manifest - 1});
    Outcome outcome =
        run_program((const char *[]){script, model_file("manifest"), model_file("new"), NULL});
    stop_server(server);
    ck_assert_uint_eq(outcome.output.length, 0);
    return outcome;
}

#define DOWNLOAD(...) download_from((const char *[]){__VA_ARGS__, NULL})

static const char *requests(void) {
    return read_whole_file(model_file("requests")).bytes;
}

static void assert_complete(Outcome outcome) {
    ck_assert_msg(outcome.status == 0, "%s", outcome.messages);
    ck_assert_str_eq(read_whole_file(model_file("new/weights")).bytes, "0123456789");
    ck_assert_int_ne(access(model_file("new/weights.part"), F_OK), 0);
}

static void assert_incomplete(Outcome outcome, const char *message) {
    ck_assert_int_eq(outcome.status, 1);
    assert_contains(outcome.messages, message);
    ck_assert_int_ne(access(model_file("new/weights"), F_OK), 0);
}

START_TEST(a_file_is_downloaded_once)
{
    assert_complete(DOWNLOAD(WHOLE "0123456789"));
    assert_contains(requests(), "GET /owner/name/resolve/revision/weights ");
    ck_assert_ptr_null(strstr(requests(), "Authorization"));
    assert_complete(DOWNLOAD(WHOLE "0123456789"));
    ck_assert_str_eq(requests(), "");
}
END_TEST

START_TEST(an_interrupted_download_resumes)
{
    assert_incomplete(DOWNLOAD(WHOLE "0123"), "again to resume");
    assert_complete(DOWNLOAD(REST "456789"));
    assert_contains(requests(), "Range: bytes=4-");
}
END_TEST

START_TEST(a_server_that_cannot_resume_is_asked_for_everything)
{
    assert_incomplete(DOWNLOAD(WHOLE "0123"), "again to resume");
    assert_complete(DOWNLOAD(WHOLE "0123456789", WHOLE "0123456789"));
}
END_TEST

START_TEST(wrong_contents_are_discarded)
{
    assert_incomplete(DOWNLOAD(WHOLE "0123456780"), "wrong size or checksum");
    assert_incomplete(DOWNLOAD("HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno"), "404");
    assert_complete(DOWNLOAD(WHOLE "0123456789"));
    ck_assert_ptr_null(strstr(requests(), "Range"));
}
END_TEST

START_TEST(a_file_that_was_cut_short_later_is_replaced)
{
    assert_complete(DOWNLOAD(WHOLE "0123456789"));
    write_whole_file(model_file("new/weights"), (Text){"0123", 4});
    assert_complete(DOWNLOAD(WHOLE "0123456789"));
}
END_TEST

START_TEST(the_token_is_sent_to_the_endpoint_but_not_where_it_redirects)
{
    Server storage = start_server("127.0.0.2", (const char *[]){WHOLE "0123456789", NULL}, "moved");
    char redirect[128];
    snprintf(redirect, sizeof redirect,
             "HTTP/1.1 302 Found\r\nLocation: %s/blob\r\nContent-Length: 0\r\n\r\n", storage.url);
    setenv("HF_TOKEN", "made-up-token\r\n", 1);
    Outcome outcome = DOWNLOAD(redirect);
    stop_server(storage);
    assert_complete(outcome);
    assert_contains(requests(), "\r\nAuthorization: Bearer made-up-token\r\n");
    const char *moved = read_whole_file(model_file("moved")).bytes;
    assert_contains(moved, "GET /blob ");
    ck_assert_ptr_null(strstr(moved, "made-up-token"));
}
END_TEST

START_TEST(the_token_is_on_no_command_line_and_in_no_message)
{
    static const char recorder[] = "#!/bin/sh\necho \"$@\" >\"$0.arguments\"\nexit 22\n";
    write_whole_file(model_file("curl"), (Text){recorder, sizeof recorder - 1});
    ck_assert_int_eq(chmod(model_file("curl"), 0700), 0);
    char *path;
    ck_assert_int_gt(asprintf(&path, "%s:%s", model_folder(), getenv("PATH")), 0);
    setenv("PATH", path, 1);
    free(path);
    setenv("HF_TOKEN", "made-up-token", 1);

    Outcome outcome = DOWNLOAD(WHOLE);
    assert_incomplete(outcome, "with HF_TOKEN");
    ck_assert_ptr_null(strstr(outcome.messages, "made-up-token"));
    const char *arguments = read_whole_file(model_file("curl.arguments")).bytes;
    assert_contains(arguments, "--header");
    ck_assert_ptr_null(strstr(arguments, "made-up-token"));
}
END_TEST

void add_tests(TCase *tests) {
    unsetenv("HF_TOKEN"); // A real one must not reach the servers' logs.
    use_tiny_model(tests);
    tcase_add_test(tests, a_file_is_downloaded_once);
    tcase_add_test(tests, an_interrupted_download_resumes);
    tcase_add_test(tests, a_server_that_cannot_resume_is_asked_for_everything);
    tcase_add_test(tests, wrong_contents_are_discarded);
    tcase_add_test(tests, a_file_that_was_cut_short_later_is_replaced);
    tcase_add_test(tests, the_token_is_sent_to_the_endpoint_but_not_where_it_redirects);
    tcase_add_test(tests, the_token_is_on_no_command_line_and_in_no_message);
}
