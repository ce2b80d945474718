// Package webhook is an optional mutating webhook on the host, for the
// changes that can be made only while an object is being created.
//
// It needs no set-up: it makes and renews its own certificates, which never
// leave memory, and keeps its own MutatingWebhookConfiguration. Only one
// process may therefore run it for a node at a time.
//
// It never refuses an object. [Mutator] decides what to change, and [Server]
// knows it only as [Options.Mutate].
package webhook
