// Package search tests the index as people meet it, through the built programs.
package search
