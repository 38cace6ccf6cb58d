package directory

import "context"

// Names lists every name that a user has or has had, and the identity of its latest user.
func (d *Directory) Names(ctx context.Context) (names []string, _ error) {
	for entry, err := range userBucket(d.store).All(ctx) {
		if err != nil {
			return nil, err
		}
		names = append(names, entry.Value.Name, entry.Value.Principal("").Identity())
	}
	return names, nil
}
