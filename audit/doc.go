// Package audit keeps a record of what agents tried and what came of it, in a
// form that others can verify.
//
// The record is a Merkle log in the C2SP tlog-tiles layout with signed
// checkpoints. Each entry is one JSON object with a "kind". Arguments, facts and
// remembered values are not in the log: they are kept beside it as [Content],
// encrypted, and bound to their entry by a salted hash, so that they can be
// erased and the log still verifies.
//
// An entry goes first to the journal of a [Storage], which gives it its index
// and makes it durable. Within a second it is published: written to tiles and
// covered by a checkpoint. Any number of processes can share one storage.
//
// [Open] gives a [Log] to write to. [Read], [Verify], [Key] and [Prove] take no
// lock, write nothing, and need the secret only for kept content.
package audit
