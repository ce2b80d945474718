// Package cluster connects to the two clusters.
//
// Host and Remote are two types, as are the APIs that they hand out, so that code which takes one
// does not compile with the other. Cache is what both sides use in place of an informer.
//
// farnode's promises rest on a few guards here. Live says that an object is gone only if the API server itself
// says so. Delete names a UID. TrackDelivery tells whether a failed request may have been carried out. A Cache
// never lists from a stale copy of the server's, and notices a watch that has gone silent.
package cluster
