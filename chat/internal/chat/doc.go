// Package chat defines the types that the public package of the same name
// exports. They live here so that the engine's halves can use them, and the
// public package can import the halves.
//
// Every exported name here is released API.
package chat
