// Package chaos tests Belay's promises on a real cluster. Clients that
// retry send inputs while seeded faults hit NATS nodes, owners, runners, edges and
// the links between them. Afterwards a checker compares what clients were told,
// what the agent recorded and what the log holds. docs/reliability.md has the
// commands and the list of faults. A run is either on loopback, where proxies stand
// for the network, or on hosts, which are network namespaces.
//
// The checker shares no code with the product: it reads the raw streams with a
// decoder of its own.
//
// # Adding an edge
//
// An edge joins from one file, edge_NAME_test.go, in package chaos:
//
//	func init() {
//		Join(Edge{Name: "web", Gates: true, Start: func(r *Run) Sender {
//			p := r.Edge("web1", "", "web") // a process of `edge web`, and a target of faults
//			return func(ctx context.Context, in Input) error {
//				var receipt events.Receipt
//				err := Retry(ctx, func() (err error) {
//					receipt, err = post(ctx, p.URL, in.Lane, in.Tag, in.Text)
//					return err
//				})
//				if err == nil {
//					r.Told(in, receipt)
//				}
//				return err // a real edge goes on to wait for the ending, and reports that too
//			}
//		}})
//	}
//
// Start runs before any fault, with the owners ready. It starts fakes with r.T,
// makes users and tokens through r.Operator, and starts processes with
// [Run.Edge]. For a process that the edge drives itself, such as one on standard
// input, it takes a configuration from [Run.EdgeProcess] and calls [Run.Offer].
//
// The [Sender] is then called from several lanes at once, each with one [Input]
// after another. It gets in.Text, as the prompt's last line, into a session of
// its own choosing, and behaves as the edge's real users and platforms do,
// repeats included. It returns when it has seen the input's ending, or that its
// turn was lost. It need not discard lost turns: the run does that in every
// session. Any process may be killed, frozen or cut off at any moment, and the
// store may be full; an error from a Sender fails the run.
//
// It reports whatever its surface tells or shows, as it happens:
//
//	[Run.Accepted]    the input was acknowledged
//	[Run.Told]        a receipt, which is an acknowledgement too
//	[Run.Shown]       the turn's text, or its beginning
//	[Run.Viewer]      numbered events
//	[Run.Answering]   an answer to a gate is about to be sent (required for each one)
//	[Run.Verdict]     whose answer was said to have won
//	[Run.Violation]   a promise of the edge's own was broken
//
// To run one edge alone:
//
//	go test ./test/chaos -run 'TestChaos$' -v -edges web
package chaos
