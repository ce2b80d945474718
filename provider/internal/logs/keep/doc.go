// Package keep stores the end of each log on disk, and reads it back as a kubelet would.
//
// A run's log is a row of frames, each with a checksum, cut into a few files called segments. A limit is
// held by deleting the oldest segment. A segment's name says where in the row it begins, so one that does not
// begin at 0 shows that the log is cut. docs/reference/stored-state.md has the format.
//
// Replicas may share the directory. Only the leader touches it, and it appends only to segments that it made itself.
// Their names carry its generation, so what a deposed leader still writes spoils nothing of the next one's.
package keep
