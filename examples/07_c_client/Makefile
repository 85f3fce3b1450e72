# The library is msgpack-c from version 6 on, and msgpack before.
LIBRARIES = libzmq $(shell pkg-config --exists msgpack-c && echo msgpack-c || echo msgpack)
CFLAGS = -O2 -Wall -Wextra

controller: controller.c node_link.c node_link.h
	$(CC) $(CFLAGS) -o $@ controller.c node_link.c $(shell pkg-config --cflags --libs $(LIBRARIES)) -lm
