// Package serving is what all of farnode's servers share: binding a port,
// serving until a context ends, and keeping a serving certificate valid.
//
// A [Server] takes its certificate from a function. [Certificate] provides one
// for clients that already trust the issuer, and renews it from any [Source].
// [Rotation] provides one for clients to whom farnode publishes a CA bundle.
package serving
