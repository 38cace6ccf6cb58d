//go:build interop

package web

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

// jitter is a script that holds back each request, each answer and each piece of a live view for up
// to 400 ms, if $BELAY_TEST_JITTER gives a seed. It brings out orders that loopback seldom gives.
func jitter(t *testing.T) string {
	given := os.Getenv("BELAY_TEST_JITTER")
	if given == "" {
		return ""
	}
	seed, err := strconv.ParseUint(given, 10, 32)
	if err != nil {
		t.Fatalf("BELAY_TEST_JITTER must be a seed: %v", err)
	}
	return fmt.Sprintf(`{
		let state = Math.imul(%d, 2654435761);
		const random = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
		const delay = () => new Promise((done) => setTimeout(done, random() < 0.5 ? 0 : random() * (random() < 0.8 ? 60 : 400)));
		const real = fetch;
		window.fetch = async (url, init) => {
			await delay();
			const answer = await real(url, init);
			await delay();
			if (!answer.ok || !url.endsWith("/view")) return answer;
			const transform = (piece, out) => delay().then(() => out.enqueue(piece));
			return new Response(answer.body.pipeThrough(new TransformStream({transform})), answer);
		};
	}`, seed)
}
