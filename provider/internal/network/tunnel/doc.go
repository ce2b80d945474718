// Package tunnel carries many TCP connections over the one port-forward between farnode and a relay.
//
// A port-forward has no flow control by stream, so a Session adds that: a sender may only be as far ahead as its
// reader has allowed, and one stalled reader holds up nobody else. The usual multiplexers give every stream the same
// window, so their memory is the number of streams times a window that is large enough for a far remote. Here a
// stream starts with a small window, and only a busy one borrows more, from a budget for the whole session.
//
// Neither end trusts the other. Whatever it sends, a session holds at most MaxStreams streams and MaxBuffered bytes.
package tunnel
