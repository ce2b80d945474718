// Package volumes gives the host's PersistentVolumeClaims a twin on the remote, for volumes.provision.
//
// Four writes come before a copy may use a claim. They are in an order that can be cut off after any of them (provision.go):
//
//  1. The claim gets a spec.volumeName that names this node. The write carries the resourceVersion that showed no volume and no
//     selected node, and the field can never change again. So one node wins, and the host makes no disk for the claim.
//  2. A placeholder PersistentVolume of that name says where the twin is. Only admins can change it.
//  3. The twin is created.
//  4. Its UID goes on the placeholder. Until then no pod has used it, and from then on no other twin is ever made or accepted.
//
// Nothing has a finalizer of farnode's. The placeholder outlives its claim, and the twin is deleted only on the word of a
// placeholder whose claim has gone (follow.go). So a host that lacks both, such as the wrong one, deletes nothing.
//
// The caches say when to look and what will probably happen. Whatever is written rests on live reads of the claim,
// its volume and its twin. The class, and the host's free volumes, come from the caches.
// decide.go and status.go hold the decisions.
package volumes
