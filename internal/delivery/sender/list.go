package sender

// link makes its owner a member of at most one list. Unlike container/list, it allocates nothing.
type link[T any] struct {
	owner          *T
	list           *list[T]
	previous, next *link[T]
}

// list is a queue whose members can also leave from the middle.
type list[T any] struct {
	head, tail *link[T]
	len        int
}

func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.owner
}

func (l *list[T]) appendTo(members []*T) []*T {
	for k := l.head; k != nil; k = k.next {
		members = append(members, k.owner)
	}
	return members
}

// push moves k, from whichever list it is in, to the end of l.
func (l *list[T]) push(k *link[T]) {
	k.leave()
	k.list, k.previous = l, l.tail
	if l.tail == nil {
		l.head = k
	} else {
		l.tail.next = k
	}
	l.tail = k
	l.len++
}

func (k *link[T]) leave() {
	l := k.list
	if l == nil {
		return
	}
	if k.previous == nil {
		l.head = k.next
	} else {
		k.previous.next = k.next
	}
	if k.next == nil {
		l.tail = k.previous
	} else {
		k.next.previous = k.previous
	}
	l.len--
	k.list, k.previous, k.next = nil, nil, nil
}
