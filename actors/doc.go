// Package actors runs sessions. An [Owner] claims the sessions of its pool that
// have work, and gives each an actor.
//
// An actor feeds a pure machine (internal/decide) from two ordered sources: the
// commands in its inbox, and the frames from its runner, which has the agent. It
// stores what the machine decides with a fenced append, and only then acts: an
// agent gets a prompt after the turn's start is stored, and a verdict after the
// verdict is.
//
// Each commit records how far into both sources it goes. So whichever owner
// claims the session next reads on from there, and a turn outlives its owner.
//
// Programs use Belay through package client. This package is public so that
// the layout is plain to read, and its API serves Belay's own programs.
package actors
