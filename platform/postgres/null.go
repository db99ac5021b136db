package postgres

import "github.com/jackc/pgx/v5/pgtype"

// ToInt8 makes NULL of nil.
func ToInt8(n *int64) pgtype.Int8 {
	if n == nil {
		return pgtype.Int8{}
	}
	return pgtype.Int8{Int64: *n, Valid: true}
}

// FromInt8 makes nil of NULL.
func FromInt8(n pgtype.Int8) *int64 {
	if !n.Valid {
		return nil
	}
	return &n.Int64
}
