// Package lossy is a loopback proxy for NATS that loses chosen messages on
// their way to the client, while the connection stays up.
package lossy

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
)

// Proxy returns the URL of a proxy to the server at url. drop is asked about
// each message, from one goroutine for each connection.
func Proxy(t testing.TB, url string, drop func(subject string, payload []byte) bool) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, strings.TrimPrefix(url, "nats://"), drop)
		}
	}()
	return "nats://" + listener.Addr().String()
}

func relay(client net.Conn, addr string, drop func(string, []byte) bool) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	for in := bufio.NewReader(server); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		var payload []byte
		if words := strings.Fields(line); words[0] == "MSG" || words[0] == "HMSG" {
			size, _ := strconv.Atoi(words[len(words)-1])
			payload = make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(in, payload); err != nil {
				return
			}
			if drop(words[1], payload) {
				continue
			}
		}
		if _, err := client.Write(append([]byte(line), payload...)); err != nil {
			return
		}
	}
}
