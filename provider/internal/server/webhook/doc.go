// Package webhook is an optional mutating webhook on the host, for the changes that can be made only while an object
// is being created: it gives a routed pod its nodeSelector, and a job its managedBy. It also gives the node's pods
// the outage grace, which at any later time raises their generation.
//
// The host decides what is to be changed, by the selectors and conditions in the node's MutatingWebhookConfiguration.
// So it calls the webhook for nothing else, and knows what to refuse while farnode is down.
//
// Every replica serves the webhook, with certificates that never leave its memory, and keeps entries of its own in that
// configuration. The host tries them in order until one has made the change. Only the last replica's entries for routed pods fail closed.
package webhook
