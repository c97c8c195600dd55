// What emulator.c and the guest say to each other. The guest's standard input is a socket for
// both directions. Both machines are little-endian and 64-bit, so structs travel as they are.
//
//     host:   a Request, the slots, and for each argument a GuestMemory and its bytes
//     guest:  a Reply, its error message, and the bytes of each region

#ifndef TESTS_GUEST_PROTOCOL_H
#define TESTS_GUEST_PROTOCOL_H

#include "support/fences.h"

#include <sys/socket.h>

typedef struct Request {
    int32_t slot_count, region_count, block_count, threads;
    Layout layout;
} Request;

// The whole pages around one buffer, if any. The guest puts them elsewhere, and adjusts the slot.
typedef struct GuestMemory {
    uint64_t address, bytes;
    int64_t address_slot;
} GuestMemory;

typedef struct Reply {
    uint32_t has_failed, error_length;
} Reply;

static inline bool send_bytes(int socket, const void *bytes, size_t size) {
    for (const char *at = bytes; size > 0;) {
        ssize_t sent = send(socket, at, size, MSG_NOSIGNAL);
        if (sent <= 0)
            return false;
        at += sent;
        size -= (size_t)sent;
    }
    return true;
}

static inline bool receive_bytes(int socket, void *bytes, size_t size) {
    for (char *at = bytes; size > 0;) {
        ssize_t received = recv(socket, at, size, 0);
        if (received <= 0)
            return false;
        at += received;
        size -= (size_t)received;
    }
    return true;
}

#endif
