package logio

// batchSizes chooses how many bytes of a partition to ask for. A broker fills its answer with the front
// of a batch that does not fit, which is then sent again, so it asks for a whole number of batches.
type batchSizes struct {
	// usual is the mean of the last answer, and large is near the largest of the last few.
	usual, large int
	// next is the size of the batch that comes next, if known.
	next int
}

func (s *batchSizes) learn(f *Fetch) {
	if s.next = f.nextBatch; f.count > 0 {
		s.usual = len(f.batches) / f.count
		s.large = min(max(s.large-s.large/128, s.usual, s.next), 2*s.usual)
	}
}

// limit returns a limit near the goal, or one batch if that is more.
func (s *batchSizes) limit(goal int) int {
	// This much of the batch after the last tells its size.
	const front = leaderEpochAt
	if s.usual <= goal/64 {
		return max(goal, s.next+front)
	}
	count := max((goal+s.usual/2)/s.usual, 1)
	if s.next >= s.usual/2 && count == 1 {
		return s.next + front
	}
	// Room to spare for the last batch wastes less than room that is just too little.
	limit := (count-1)*s.usual + max(s.large, s.usual) + s.usual/32
	if s.next >= s.usual/2 {
		limit += s.next - s.usual
	}
	return limit + front
}
