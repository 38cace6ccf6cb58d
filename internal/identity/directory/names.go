package directory

import "context"

// Names lists every name that a user has or has had.
func (d *Directory) Names(ctx context.Context) (names []string, _ error) {
	for entry, err := range d.users.All(ctx) {
		if err != nil {
			return nil, err
		}
		names = append(names, entry.Value.Name)
	}
	return names, nil
}
