// Sends or receives files as messages with Qpid Proton C. ../clients/programs.ts gives the arguments.
#include <proton/condition.h>
#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/message.h>
#include <proton/proactor.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <proton/transport.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool sending, encoded;
static const char *kind, *address;
static char **files;
static int file_count, sent, finished;

static void die(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why ? why : "no reason given");
  exit(1);
}

static void die_if_set(const char *what, pn_condition_t *condition) {
  if (pn_condition_is_set(condition)) die(what, pn_condition_get_description(condition));
}

static pn_rwbytes_t read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) die(path, "cannot open it");
  size_t size = ftell(file);
  char *bytes = malloc(size + 1);
  rewind(file);
  if (fread(bytes, 1, size, file) != size) die(path, "cannot read it");
  fclose(file);
  return pn_rwbytes(size, bytes);
}

static void write_file(const char *path, pn_bytes_t content) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(content.start, 1, content.size, file) != content.size || fclose(file)) die(path, "cannot write it");
}

static void open_link(pn_connection_t *connection) {
  pn_session_t *session = pn_session(connection);
  pn_session_open(session);
  pn_link_t *link = sending ? pn_sender(session, "files") : pn_receiver(session, "files");
  pn_terminus_t *terminus = sending ? pn_link_target(link) : pn_link_source(link);
  pn_terminus_set_address(terminus, address);
  pn_data_put_symbol(pn_terminus_capabilities(terminus), pn_bytes(strlen(kind), kind));
  pn_link_open(link);
  if (!sending) pn_link_flow(link, file_count);
}

static void send_next_file(pn_link_t *link) {
  pn_rwbytes_t content = read_file(files[sent]);
  pn_delivery(link, pn_dtag((const char *)&sent, sizeof sent));
  if (encoded) {
    pn_link_send(link, content.start, content.size);
    pn_link_advance(link);
  } else {
    pn_message_t *message = pn_message();
    pn_message_set_durable(message, true);
    pn_message_set_inferred(message, true);
    pn_data_put_binary(pn_message_body(message), pn_bytes(content.size, content.start));
    if (pn_message_send(message, link, NULL) < 0) die("encode", pn_error_text(pn_message_error(message)));
    pn_message_free(message);
  }
  free(content.start);
  sent++;
}

static void save_message(pn_delivery_t *delivery, const char *path) {
  size_t size = pn_delivery_pending(delivery);
  char *bytes = malloc(size);
  pn_link_recv(pn_delivery_link(delivery), bytes, size);
  pn_message_t *message = pn_message();
  if (pn_message_decode(message, bytes, size)) die("decode", pn_error_text(pn_message_error(message)));
  pn_data_t *body = pn_message_body(message);
  if (!encoded && !(pn_data_next(body) && pn_data_type(body) == PN_BINARY)) die("decode", "the body is not binary");
  write_file(path, encoded ? pn_bytes(size, bytes) : pn_data_get_binary(body));
  pn_message_free(message);
  free(bytes);
}

static void on_delivery(pn_delivery_t *delivery, pn_connection_t *connection) {
  if (sending) {
    if (!pn_delivery_settled(delivery)) return;
    if (pn_delivery_remote_state(delivery) != PN_ACCEPTED)
      die("not accepted", pn_condition_get_description(pn_disposition_condition(pn_delivery_remote(delivery))));
  } else {
    if (!pn_delivery_readable(delivery) || pn_delivery_partial(delivery)) return;
    if (finished == file_count) die("receive", "more messages than credit");
    save_message(delivery, files[finished]);
    pn_delivery_update(delivery, PN_ACCEPTED);
  }
  pn_delivery_settle(delivery);
  if (++finished == file_count) pn_connection_close(connection);
}

static void on_event(pn_event_t *event) {
  pn_connection_t *connection = pn_event_connection(event);
  pn_link_t *link = pn_event_link(event);
  switch (pn_event_type(event)) {
    case PN_CONNECTION_INIT: pn_connection_open(connection); open_link(connection); break;
    case PN_LINK_REMOTE_OPEN: puts("attached"); fflush(stdout); break;
    case PN_LINK_FLOW: while (sending && sent < file_count && pn_link_credit(link) > 0) send_next_file(link); break;
    case PN_DELIVERY: on_delivery(pn_event_delivery(event), connection); break;
    case PN_LINK_REMOTE_CLOSE: die_if_set("link", pn_link_remote_condition(link)); break;
    case PN_SESSION_REMOTE_CLOSE: die_if_set("session", pn_session_remote_condition(pn_event_session(event))); break;
    case PN_CONNECTION_REMOTE_CLOSE: die_if_set("connection", pn_connection_remote_condition(connection)); break;
    case PN_TRANSPORT_CLOSED:
      die_if_set("transport", pn_transport_condition(pn_event_transport(event)));
      if (finished < file_count) die("transport", "closed before the last message");
      exit(0);
    default: break;
  }
}

int main(int argc, char **argv) {
  if (argc < 6) die("usage", "send|receive body|encoded queue|topic ADDRESS FILE...");
  sending = !strcmp(argv[1], "send");
  encoded = !strcmp(argv[2], "encoded");
  kind = argv[3];
  address = argv[4];
  files = argv + 5;
  file_count = argc - 5;

  pn_connection_t *connection = pn_connection();
  pn_connection_set_container(connection, files[0]);
  pn_connection_set_user(connection, getenv("AMQP_USER"));
  pn_connection_set_password(connection, getenv("AMQP_PASSWORD"));
  pn_transport_t *transport = pn_transport();
  pn_sasl_allowed_mechs(pn_sasl(transport), "PLAIN");
  pn_sasl_set_allow_insecure_mechs(pn_sasl(transport), true);

  char peer[PN_MAX_ADDR];
  pn_proactor_addr(peer, sizeof peer, "127.0.0.1", getenv("AMQP_PORT"));
  pn_proactor_t *proactor = pn_proactor();
  pn_proactor_connect2(proactor, connection, transport, peer);
  for (;;) {
    pn_event_batch_t *events = pn_proactor_wait(proactor);
    for (pn_event_t *event; (event = pn_event_batch_next(events));) on_event(event);
    pn_proactor_done(proactor, events);
  }
}
