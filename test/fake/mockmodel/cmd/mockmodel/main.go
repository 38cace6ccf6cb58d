// Mockmodel serves package mockmodel on loopback, for trying an agent by hand.
// It prints its URL, and then a line on stderr for each request.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/belay/belay/test/fake/mockmodel"
)

func main() {
	port := flag.Int("port", 18080, "the port to listen on; 0 picks a free one")
	workspace := flag.String("workspace", ".", "the `folder` that [mock:edit] works in")
	flag.Parse()

	dir, err := filepath.Abs(*workspace)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, mockmodel.New(mockmodel.Options{Workspace: dir, Log: os.Stderr})))
}
