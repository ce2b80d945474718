// Package merge merges JSON values. One Schema tells both of its operations what identifies the items of each list.
//
// Patch applies a patch that a person wrote: an overlay, or a layer of the config.
//
// Graft carries a change from one value over to another. It lets farnode edit a custom resource through Kubernetes'
// types without losing the fields that they lack, and update a copy without undoing what the remote added.
//
// They differ on a list for which the Schema has no key. Patch replaces it, since that is what its author wrote.
// Graft may not, so it pairs the items by what they hold; see match.go.
//
// Changes and Apply take a change apart, so that some of it can go ahead of the rest.
//
// Abridge and Restore keep the earlier value that Graft needs within a bounded size.
package merge
