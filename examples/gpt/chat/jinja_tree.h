// A parsed template. Values are JSON, and NULL is Jinja's "undefined".

#ifndef GPT_JINJA_TREE_H
#define GPT_JINJA_TREE_H

#include "chat/jinja.h"
#include "support/text_buffer.h"

// The comments name a node's operands a, b and c.
typedef enum NodeKind {
    NODE_PRINT,    // {{ a }}, and text
    NODE_IF,       // if a: b, else: c
    NODE_FOR,      // for name in a: b
    NODE_SET,      // set name = a
    NODE_CONSTANT, // value
    NODE_VARIABLE, // name
    NODE_LIST,     // [a, and the nodes that follow it]
    NODE_CHOICE,   // b if a else c
    NODE_OR,
    NODE_AND,
    NODE_NOT,
    NODE_EQUAL,
    NODE_NOT_EQUAL,
    NODE_LESS,
    NODE_LESS_EQUAL,
    NODE_GREATER,
    NODE_GREATER_EQUAL,
    NODE_IN,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_REMAINDER,
    NODE_JOIN,  // a ~ b
    NODE_INDEX, // a[b] and a.b
    NODE_SLICE, // a[b:c]
    // A call has its name as the value. Its arguments are b, and the nodes that follow it.
    NODE_FUNCTION,    // name(b)
    NODE_METHOD,      // a.name(b)
    NODE_FILTER,      // a | name(b)
    NODE_TEST,        // a is name(b)
    NODE_KEYWORD,     // the argument name=a
    NODE_UNSUPPORTED, // refused if it is reached; the value describes it
} NodeKind;

typedef struct Node {
    NodeKind kind;
    int line;
    int height;    // of the tree below it, which bounds the renderer's recursion
    json_t *value; // a constant, or a name
    struct Node *a, *b, *c;
    struct Node *next;  // the next statement of a body, or item of a list
    struct Node *older; // all nodes form a list, for freeing
} Node;

struct JinjaTemplate {
    Node *body, *newest;
};

// These remove what Python counts as white space.
Text trim_start(Text text);
Text trim_end(Text text);

#endif
