openapi: 3.1.0
info:
  title: eep-stream subscription API
  version: "0.1"
  description: >-
    The subscription API of EEP 0.1, as `eep-stream run --api` serves it. api.md is the guide.
    Every reply has EEP-Version, and a Link with rel="subscribe".
servers:
  - url: http://127.0.0.1:8081
security:
  - key: []

paths:
  /eep/subscribe:
    post:
      operationId: subscribe
      summary: Create a subscription, or renew the owner's that selects and shapes the same events for the same destination
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Request"}
      responses:
        "200":
          description: Renewed, with the same id, secret and position.
          headers: &rate
            RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
            RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
            RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
            X-RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
            X-RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
            X-RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Subscribed"}
        "201":
          description: Created.
          headers:
            Location: {schema: {type: string}}
            RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
            RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
            RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
            X-RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
            X-RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
            X-RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Subscribed"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions:
    get:
      operationId: listSubscriptions
      summary: List the caller's subscriptions, without their lag
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Subscription/properties/status"}}
        - {name: owner, in: query, description: Only those of this owner., schema: {type: string}}
        - {name: search, in: query, description: "A part of the id, the owner or the URL, in any case.", schema: {type: string}}
        - name: sort
          in: query
          description: Each order but id has the highest first, by the last hour's activity.
          schema: {type: string, enum: [id, delay, failures, events], default: id}
        - {$ref: "#/components/parameters/limit"}
        - {name: cursor, in: query, description: The next_cursor of the previous page., schema: {type: string}}
      responses:
        "200":
          description: One page.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getSubscription
      summary: Read a subscription, its status and its lag
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
    patch:
      operationId: patchSubscription
      summary: Change a subscription; the lease is not renewed unless the patch sets lease_seconds
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema:
              type: object
              description: A JSON merge patch (RFC 7396) whose result is a valid Request. A seek needs no id.
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
    delete:
      operationId: deleteSubscription
      summary: Delete a subscription and its position
      responses:
        "204":
          description: The subscription was deleted, or the caller had none with this id.
          headers: *rate
        "401": {$ref: "#/components/responses/Unauthorized"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/pause:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: pauseSubscription
      summary: Stop deliveries and keep the position
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/resume:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: resumeSubscription
      summary: End a pause, or retry a failing subscription immediately
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/test:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: testSubscription
      summary: Send one signed com.eep.subscription.test event to an active webhook, waiting up to 3 s for a pending challenge
      responses:
        "202":
          description: A processor will send it. The delivery log shows the response.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Test"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/delivery-log:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getDeliveryLog
      summary: Read the latest attempts, oldest first
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {name: event_id, in: query, description: Only those that held this event., schema: {type: string}}
        - {name: outcome, in: query, schema: {type: string, enum: [delivered, failed, undeliverable]}}
        - {name: since, in: query, description: "Only those since an RFC 3339 time, or a duration ago such as 2h.", schema: {type: string}}
      responses:
        "200":
          description: The attempts.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Log"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/events/{event_id}:
    parameters:
      - {$ref: "#/components/parameters/id"}
      - {name: event_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: traceEvent
      summary: Say what became of one event for this subscription, and why
      parameters:
        - {$ref: "#/components/parameters/source"}
        - {name: from, in: query, description: "Search onwards from earliest or an RFC 3339 time. By default, newest first.", schema: {type: string}}
      responses:
        "200":
          description: The verdict. It is not_found for an event that is not in the log, or is outside the key's grants.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trace"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/redeliver:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: redeliverEvents
      summary: Send events that the subscription selects again, freshly signed; no position or failure count changes
      parameters:
        - {name: source, in: query, description: "As in the body, and not in both.", schema: {type: string}}
        - {name: from, in: query, description: "As in the body, and not in both.", schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RedeliveryRequest"}
      responses:
        "202":
          description: A processor will send the accepted events. The delivery log shows the responses.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Redelivery"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/dead-letters:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: listDeadLetters
      summary: List the subscription's dead letters that are within the key's grants, newest first
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {name: cursor, in: query, description: The next_cursor of the previous page., schema: {type: string}}
        - {name: unresolved, in: query, description: Only those whose event has not been delivered since., schema: {type: boolean}}
        - {name: code, in: query, description: "Only those with this code, such as delivery_exhausted.", schema: {type: string}}
      responses:
        "200":
          description: One page. It may be empty and still have a next_cursor.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetters"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/dead-letters/redrive:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: redriveDeadLetters
      summary: Send up to 1000 of those letters again, oldest first and without retries
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RedriveRequest"}
      responses:
        "202":
          description: A processor will send the accepted letters. One that is delivered then shows resolved.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Redrive"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscriptions/{id}/activity:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getActivity
      summary: Read the last hour's events, requests, failures, reply time and delay, by the minute
      responses:
        "200":
          description: The counts, without those made outside the key's grants.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Activity"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/subscribe/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getSubscriptionByAlias
      summary: The same as getSubscription, at the path that EEP's earlier clients use
      responses:
        "200": {$ref: "#/components/responses/Subscription"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
    delete:
      operationId: deleteSubscriptionByAlias
      summary: The same as deleteSubscription, at the path that EEP's earlier clients use
      responses:
        "204":
          description: The subscription was deleted, or the caller had none with this id.
          headers: *rate
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/events:
    get:
      operationId: readEvents
      summary: Read a page of events, or wait for one; by default from the subscription's start or the oldest record
      parameters:
        - {$ref: "#/components/parameters/subscription_id"}
        - {$ref: "#/components/parameters/source"}
        - {$ref: "#/components/parameters/events"}
        - {$ref: "#/components/parameters/filter"}
        - {$ref: "#/components/parameters/tier"}
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/event_id"}
        - {$ref: "#/components/parameters/fields"}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/limit"}
        - name: wait
          in: query
          description: Seconds to wait for the first event. More than 60 counts as 60. Not with the order desc.
          schema: {type: number, minimum: 0, default: 0}
        - {name: order, in: query, description: desc has the newest first., schema: {type: string, enum: [asc, desc], default: asc}}
      responses:
        "200":
          description: One page, of at most 16 MiB. It may be empty and still have a next_cursor.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Events"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/stream:
    get:
      operationId: streamEvents
      summary: Follow events as Server-Sent Events; by default from now
      parameters:
        - {$ref: "#/components/parameters/subscription_id"}
        - {$ref: "#/components/parameters/source"}
        - {$ref: "#/components/parameters/events"}
        - {$ref: "#/components/parameters/filter"}
        - {$ref: "#/components/parameters/tier"}
        - {$ref: "#/components/parameters/subject"}
        - {$ref: "#/components/parameters/event_id"}
        - {$ref: "#/components/parameters/fields"}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {name: last_event_id, in: query, description: "A cursor or an event's id to go on after. Not with cursor or since.", schema: {type: string}}
        - {name: Last-Event-ID, in: header, description: The same. It replaces any start in the query., schema: {type: string}}
      responses:
        "200":
          description: In each frame, event is the type, data the shaped envelope and id a cursor. A comment is sent every 15 s.
          headers: *rate
          content:
            text/event-stream:
              schema: {type: string}
        "204":
          description: The event of until has been sent already, so do not connect again.
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/event-types:
    get:
      operationId: listEventTypes
      summary: Count the types of the recent events that the key may see, each with a sample
      parameters:
        - {$ref: "#/components/parameters/subscription_id"}
        - {$ref: "#/components/parameters/source"}
        - {$ref: "#/components/parameters/events"}
        - {$ref: "#/components/parameters/filter"}
        - {$ref: "#/components/parameters/tier"}
        - {$ref: "#/components/parameters/subject"}
      responses:
        "200":
          description: The types, the most common first.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventTypes"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /mcp:
    post:
      operationId: mcp
      summary: The Model Context Protocol over streamable HTTP, without sessions
      description: >-
        Accept must name both application/json and text/event-stream. The tools are list_event_types, read_events, subscribe,
        trace_event, list_subscriptions, update_subscription and unsubscribe; tools/list and agents.md describe them.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, description: One JSON-RPC 2.0 message. A batch is refused.}
      responses:
        "200":
          description: The JSON-RPC response. A tool's refusal is a result with isError.
          headers: *rate
          content:
            application/json:
              schema: {type: object}
        "202":
          description: The message was a notification.
        "400":
          description: It is a batch, or not a request of MCP. The latter is explained in plain text.
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: A web page of another origin sent it.
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /health:
    get:
      operationId: health
      summary: Say that the API answers, whether or not Kafka does
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Other"}

  /.well-known/eep.json:
    get:
      operationId: getManifest
      summary: Read EEP's manifest
      security: []
      parameters:
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        "200":
          description: The manifest, compressed with gzip if the caller accepts that.
          headers:
            ETag: {schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Manifest"}
        "304":
          description: It has not changed.
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Other"}

  /eep/keys:
    post:
      operationId: createKey
      summary: Create a stored key; for admins
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/KeyRequest"}
      responses:
        "201":
          description: Created. No other reply has the key.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/NewKey"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}
    get:
      operationId: listKeys
      summary: List the stored keys that are not revoked, oldest first; for admins
      parameters:
        - {name: owner, in: query, description: Only those of this owner., schema: {type: string, minLength: 1}}
      responses:
        "200":
          description: The keys.
          headers: *rate
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Keys"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

  /eep/keys/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    delete:
      operationId: revokeKey
      summary: Revoke a stored key, on every processor within 2 s; for admins
      parameters:
        - name: subscriptions
          in: query
          description: What to do with all the subscriptions of the key's owner.
          schema: {type: string, enum: [keep, pause, delete], default: keep}
      responses:
        "204":
          description: The key is revoked, or was already.
          headers: *rate
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}
        default: {$ref: "#/components/responses/Other"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    limit: {name: limit, in: query, description: More than 1000 counts as 1000., schema: {type: integer, minimum: 1, default: 100}}
    subscription_id: {name: subscription_id, in: query, description: "Select and shape as this subscription does. Not with source, events, filter, fields or tier.", schema: {type: string}}
    source: {name: source, in: query, description: "Only events of this source. By default, all that the key has.", schema: {type: string}}
    events:
      name: events
      in: query
      description: Only the types that match these patterns.
      explode: false
      schema: {type: array, items: {type: string}}
    filter:
      name: filter
      in: query
      description: Only events that pass it.
      content:
        application/json:
          schema: {$ref: "subscription.schema.json#/$defs/filter"}
    fields:
      name: fields
      in: query
      description: Of each event's data, only these paths.
      explode: false
      schema: {type: array, items: {type: string}}
    tier: {name: tier, in: query, description: "Read as this tier, in place of the default one.", schema: {type: string}}
    event_id: {name: id, in: query, description: "Only events with this id.", schema: {type: string}}
    subject: {name: subject, in: query, description: "Only events with this subject.", schema: {type: string}}
    cursor: {name: cursor, in: query, description: "Go on from here. Any processor accepts it, and it grants nothing.", schema: {type: string}}
    from: {name: from, in: query, description: "Start at now, earliest or an RFC 3339 time. With since, where to look for that event.", schema: {type: string}}
    since: {name: since, in: query, description: "Start after the event with this id.", schema: {type: string}}
    until: {name: until, in: query, description: "End with the event with this id.", schema: {type: string}}

  # Every reply to a key with calls_per_minute has these, and the same with X- before the name.
  headers:
    RateLimit-Limit: {description: "The key's calls_per_minute, if it has one.", schema: {type: integer}}
    RateLimit-Remaining: {description: The calls that its owner can still make on this processor now., schema: {type: integer}}
    RateLimit-Reset: {description: Seconds until the whole allowance is back., schema: {type: integer}}
    Retry-After: {description: Seconds to wait before trying again., schema: {type: integer}}

  responses:
    Subscription:
      description: The subscription.
      headers: *rate
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Subscription"}
    Invalid:
      description: The request is malformed, or its delivery_url is not an allowed target. Nothing is stored.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unauthorized:
      description: The key is missing, unknown, revoked or expired.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Forbidden:
      description: >-
        With the error forbidden, the key lacks the source, the tier or the subscription's scope, may not skip the challenge,
        or is not an admin's. With quota_exceeded, its owner would pass the count that limit names.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    NotFound:
      description: There is no such subscription or key, or it is another owner's.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Conflict:
      description: The status of the subscription or key does not allow this.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Gone:
      description: Retention has passed the cursor, or the log has no event that the key may see with the id of since or until.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    RateLimited:
      description: The error is rate_limited, and limit names the rate that the call would pass. Nothing was done.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
        RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
        RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
        RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
        X-RateLimit-Limit: {$ref: "#/components/headers/RateLimit-Limit"}
        X-RateLimit-Remaining: {$ref: "#/components/headers/RateLimit-Remaining"}
        X-RateLimit-Reset: {$ref: "#/components/headers/RateLimit-Reset"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Unavailable:
      description: >-
        Kafka did not respond in time, a producer has left a transaction open, or the stored keys are off or not up to date
        on this processor. A write may still have been stored. Or the search for an event's id ran out of time: add from.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Other:
      description: Any other error, such as 408 for a body that arrives too slowly.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Request:
      type: object
      description: >-
        lease_seconds defaults to 30 days, and 0 means no expiry. scope is copied from the key; only an admin may give it,
        or all_owners. delivery_url is required, except that the delivery_method sse takes no URL or secret.
      required: [event_types]
      additionalProperties: false
      properties:
        delivery_secret: {type: [string, "null"], minLength: 16, description: Generated if absent. A renewal keeps the stored one.}
        event_types: {$ref: "subscription.schema.json#/properties/event_types"}
        source_did: {$ref: "subscription.schema.json#/properties/source_did"}
        tier: {$ref: "subscription.schema.json#/properties/tier"}
        filter: {$ref: "subscription.schema.json#/properties/filter"}
        scope: {$ref: "subscription.schema.json#/properties/scope"}
        fields: {$ref: "subscription.schema.json#/properties/fields"}
        template: {$ref: "subscription.schema.json#/properties/template"}
        feed: {$ref: "subscription.schema.json#/properties/feed"}
        all_owners: {$ref: "subscription.schema.json#/properties/all_owners"}
        delivery_url: {type: string, $ref: "subscription.schema.json#/$defs/url"}
        previous_delivery_secret: {$ref: "subscription.schema.json#/properties/previous_delivery_secret"}
        delivery_method: {$ref: "subscription.schema.json#/properties/delivery_method"}
        delivery_format: {$ref: "subscription.schema.json#/properties/delivery_format"}
        headers: {$ref: "subscription.schema.json#/properties/headers"}
        oauth2: {$ref: "subscription.schema.json#/properties/oauth2"}
        tls: {$ref: "subscription.schema.json#/properties/tls"}
        webhook_id: {$ref: "subscription.schema.json#/properties/webhook_id"}
        timeout_ms: {$ref: "subscription.schema.json#/properties/timeout_ms"}
        max_requests_per_second: {$ref: "subscription.schema.json#/properties/max_requests_per_second"}
        split_on: {$ref: "subscription.schema.json#/properties/split_on"}
        max_batch_size: {$ref: "subscription.schema.json#/properties/max_batch_size"}
        max_batch_wait_ms: {$ref: "subscription.schema.json#/properties/max_batch_wait_ms"}
        max_batch_bytes: {$ref: "subscription.schema.json#/properties/max_batch_bytes"}
        max_in_flight_per_partition: {$ref: "subscription.schema.json#/properties/max_in_flight_per_partition"}
        lease_seconds: {$ref: "subscription.schema.json#/properties/lease_seconds"}
        paused: {$ref: "subscription.schema.json#/properties/paused"}
        start_from: {$ref: "subscription.schema.json#/properties/start_from"}
        seek: {$ref: "subscription.schema.json#/properties/seek"}
        on_exhausted: {$ref: "subscription.schema.json#/properties/on_exhausted"}
        verify_intent: {$ref: "subscription.schema.json#/properties/verify_intent"}
        metadata: {$ref: "subscription.schema.json#/properties/metadata"}
        gate_proofs: {$ref: "subscription.schema.json#/properties/gate_proofs"}

    Subscription:
      type: object
      description: >-
        It never holds header values, oauth2.client_secret, tls.key or sealed. For a malformed record, only the id, the owner
        and the status are shown.
      required: [subscription_id, status, revision, failure_count, answered, updated_at]
      properties:
        subscription_id: {type: string}
        event_types: {$ref: "subscription.schema.json#/properties/event_types"}
        source_did: {$ref: "subscription.schema.json#/properties/source_did"}
        tier: {$ref: "subscription.schema.json#/properties/tier"}
        filter: {$ref: "subscription.schema.json#/properties/filter"}
        scope: {$ref: "subscription.schema.json#/properties/scope"}
        fields: {$ref: "subscription.schema.json#/properties/fields"}
        template: {$ref: "subscription.schema.json#/properties/template"}
        feed: {$ref: "subscription.schema.json#/properties/feed"}
        all_owners: {$ref: "subscription.schema.json#/properties/all_owners"}
        delivery_url: {$ref: "subscription.schema.json#/properties/delivery_url"}
        delivery_method: {$ref: "subscription.schema.json#/properties/delivery_method"}
        delivery_format: {$ref: "subscription.schema.json#/properties/delivery_format"}
        webhook_id: {$ref: "subscription.schema.json#/properties/webhook_id"}
        timeout_ms: {$ref: "subscription.schema.json#/properties/timeout_ms"}
        max_requests_per_second: {$ref: "subscription.schema.json#/properties/max_requests_per_second"}
        split_on: {$ref: "subscription.schema.json#/properties/split_on"}
        max_batch_size: {$ref: "subscription.schema.json#/properties/max_batch_size"}
        max_batch_wait_ms: {$ref: "subscription.schema.json#/properties/max_batch_wait_ms"}
        max_batch_bytes: {$ref: "subscription.schema.json#/properties/max_batch_bytes"}
        max_in_flight_per_partition: {$ref: "subscription.schema.json#/properties/max_in_flight_per_partition"}
        lease_seconds: {$ref: "subscription.schema.json#/properties/lease_seconds"}
        paused: {$ref: "subscription.schema.json#/properties/paused"}
        start_from: {$ref: "subscription.schema.json#/properties/start_from"}
        seek: {$ref: "subscription.schema.json#/properties/seek"}
        on_exhausted: {$ref: "subscription.schema.json#/properties/on_exhausted"}
        verify_intent: {$ref: "subscription.schema.json#/properties/verify_intent"}
        metadata: {$ref: "subscription.schema.json#/properties/metadata"}
        owner: {$ref: "subscription.schema.json#/properties/owner"}
        oauth2:
          type: object
          additionalProperties: false
          properties:
            token_url: {type: string}
            client_id: {type: string}
            scopes: {type: array, items: {type: string}}
            audience: {type: string}
        tls:
          type: object
          additionalProperties: false
          properties: {ca: {type: string}, cert: {type: string}}
        created_at: {type: string, format: date-time}
        stream_url: {type: string, description: "Only for the delivery_method sse, as are the next two. It is a path."}
        events_url: {type: string}
        reads_from: {type: string, description: "Where events_url begins without a cursor: earliest, or a time."}
        header_names: {type: array, items: {type: string}}
        updated_at: {type: string, format: date-time}
        revision: {type: integer, format: int64}
        answered: {type: boolean, description: "False until a processor has written a status for this revision; status is provisional until then."}
        status: {type: string, enum: [pending_verification, active, paused, rejected, expired]}
        reason: {type: string, enum: [requested, failures, gone]}
        error:
          type: object
          description: Why it is rejected.
          properties: {status: {type: integer}, title: {type: string}, pointer: {type: string}, detail: {type: string}}
        expires_at: {type: string, format: date-time}
        warnings: {$ref: "#/components/schemas/Warnings"}
        failure_count: {type: integer}
        failing_since: {type: string, format: date-time}
        last_error: {type: string, description: "Why the last attempt failed or, while the status is pending_verification, the challenge."}
        next_attempt_at: {type: string, format: date-time}
        gaps:
          type: array
          description: The latest ranges that Kafka removed before they were delivered.
          items:
            type: object
            properties:
              topic: {type: string}
              partition: {type: integer}
              first_offset: {type: integer, format: int64}
              last_offset: {type: integer, format: int64}
        lag: {type: integer, format: int64, description: "Records after the position, whether or not they match. Only getSubscription returns it."}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        missing_topics: {type: array, items: {type: string}, description: "The events topics that are served but have been deleted. The lag leaves them out."}

    Subscribed:
      allOf:
        - {$ref: "#/components/schemas/Subscription"}
        - type: object
          properties:
            delivery_secret: {type: string, description: Absent only for the delivery_method sse.}
            verification_expires_at:
              type: string
              format: date-time
              description: When a challenge that keeps failing is given up. It is there for a webhook that is new or pending.

    Warnings:
      type: array
      description: What is valid, but cannot do what was meant.
      items:
        type: object
        required: [pointer, detail]
        properties: {pointer: {type: string}, detail: {type: string, description: The cause and the fix.}}

    Events:
      type: object
      required: [events, cursor]
      properties:
        events: {type: array, items: {description: "An envelope, or what the subscription's template makes of it."}}
        cursor: {type: string, description: It goes on after these events.}
        next_cursor: {type: string, description: "The same, only while more remains."}
        warnings: {$ref: "#/components/schemas/Warnings"}

    EventTypes:
      type: object
      required: [types]
      properties:
        types: {type: array, items: {$ref: "#/components/schemas/EventType"}}

    EventType:
      type: object
      required: [type, count, sample]
      properties:
        type: {type: string}
        count: {type: integer}
        sample: {type: object, description: The newest event of the type.}
        shortened: {type: boolean, description: "The sample's long strings and arrays are cut, and perhaps its deepest objects emptied."}

    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, const: ok}

    Manifest:
      type: object
      required: [did, eep_version, layers, supported_content_types, pqc_ready, x402_enabled]
      properties:
        did: {type: string}
        eep_version: {type: string}
        layers:
          type: object
          properties:
            layer1: {type: string, format: uri-reference}
            layer2_sse: {type: string, format: uri-reference}
            layer2_webhook: {type: string, format: uri-reference}
        supported_content_types: {type: array, items: {type: string}}
        pqc_ready: {type: boolean, const: false}
        x402_enabled: {type: boolean, const: false}

    Partition:
      type: object
      description: position and lag are null until the subscription has started on the partition.
      properties:
        topic: {type: string}
        partition: {type: integer}
        position: {type: [integer, "null"], format: int64}
        end: {type: integer, format: int64}
        lag: {type: [integer, "null"], format: int64}

    Page:
      type: object
      required: [subscriptions, count, next_cursor]
      properties:
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Listed"}}
        count: {type: integer, description: The number on this page.}
        next_cursor: {type: [string, "null"]}
        activity_off: {type: string, description: "Why nothing is counted. Every order is then that of the ids."}

    Listed:
      allOf: [{$ref: "#/components/schemas/Subscription"}]
      required: [health]
      properties:
        health: {type: string, enum: [healthy, delayed, failing, pending, paused, rejected, expired]}
        activity: {$ref: "#/components/schemas/Hour", description: "Absent if activity is off, or the key lacks the subscription's grants."}

    Test:
      type: object
      required: [status, subscription_id, event_id]
      properties:
        status: {type: string, const: accepted}
        subscription_id: {type: string}
        event_id: {type: string}

    Log:
      type: object
      required: [subscription_id, attempts]
      properties:
        subscription_id: {type: string}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        searched_back_to: {type: string, format: date-time, description: Set if the search ran out of time. There may be older attempts.}

    Attempt:
      type: object
      description: For a test event, the partition and offsets are -1.
      properties:
        subscription_id: {type: string}
        webhook_id: {type: string}
        event_ids: {type: array, items: {type: string}}
        topic: {type: string}
        partition: {type: integer}
        first_offset: {type: integer, format: int64}
        last_offset: {type: integer, format: int64}
        attempt: {type: integer}
        timestamp: {type: string, format: date-time}
        status_code: {type: integer}
        error: {type: string}
        response_excerpt: {type: string, description: "The first 1 KiB of a failed reply, without the subscription's secrets and token."}
        duration_ms: {type: integer}
        outcome: {type: string, enum: [delivered, failed, undeliverable]}
        event_id: {type: string, description: The first of event_ids.}
        response_time_ms: {type: integer, description: The same as duration_ms.}
        final_status: {type: string, enum: [delivered, failed, undeliverable], description: The same as outcome.}

    Trace:
      type: object
      description: topic, partition and offset are absent if the event's place is not known.
      required: [subscription_id, event_id, verdict, detail, attempts]
      properties:
        subscription_id: {type: string}
        event_id: {type: string}
        verdict: {type: string, enum: [delivered, owed, filtered, before_start, skipped, dead_lettered, invalid, gap, not_found, unknown]}
        detail: {type: string, description: "The reason, in words."}
        event: {type: object, description: "The whole envelope. It is absent if the record is invalid, or only the logs still name it."}
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer, format: int64}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: "The latest that held the event, oldest first."}

    RedeliveryRequest:
      type: object
      required: [event_ids]
      additionalProperties: false
      properties:
        event_ids: {type: array, minItems: 1, maxItems: 100, items: {type: string, minLength: 1}}
        source: {type: string, description: Only events of this source.}
        from: {type: string, description: "Search onwards from earliest or an RFC 3339 time. By default, newest first."}

    Redelivery:
      type: object
      required: [subscription_id, accepted, not_found, not_selected]
      properties:
        subscription_id: {type: string}
        accepted: {type: array, items: {type: string}, description: "The ids that are being sent, in this order."}
        not_found: {type: array, items: {type: string}, description: "Those that are not in the log, or are outside the key's grants."}
        not_selected: {type: array, items: {type: string}, description: Those that the subscription does not select.}
        search_incomplete: {type: boolean, description: "Time ran out, so an id that was not found may still be in the log: add from."}

    DeadLetters:
      type: object
      required: [dead_letters]
      properties:
        dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        next_cursor: {type: string, description: Only while there may be more.}

    DeadLetter:
      type: object
      required: [offset, time, code, reason, resolved, redrivable, original]
      properties:
        offset: {type: integer, format: int64, description: "The letter's own, by which it is redriven."}
        time: {type: string, format: date-time}
        subscription_id: {type: string}
        code: {type: string}
        reason: {type: string}
        resolved: {type: boolean, description: A redrive or a redelivery has delivered the event since.}
        redrivable: {type: boolean}
        event_id: {type: string}
        event_type: {type: string}
        event: {type: object, description: The whole envelope.}
        excerpt: {type: string, description: "The first 1 KiB of a record that was cut or is no event. Only an admin sees such letters."}
        original:
          type: object
          description: Where the event is in the log.
          properties: {topic: {type: string}, partition: {type: integer}, offset: {type: integer, format: int64}}

    RedriveRequest:
      type: object
      description: With no field, it selects every letter.
      additionalProperties: false
      properties:
        offsets: {type: array, minItems: 1, maxItems: 1000, items: {type: integer, format: int64, minimum: 0}}
        unresolved: {type: boolean, default: false, description: Only those whose event has not been delivered since.}
        cursor: {type: string, description: The next_cursor of the previous call.}

    Redrive:
      type: object
      required: [subscription_id, accepted, not_found]
      properties:
        subscription_id: {type: string}
        accepted: {type: array, items: {type: integer, format: int64}, description: The offsets of the letters that are being sent.}
        not_found: {type: array, items: {type: integer, format: int64}, description: Offsets that hold no selected letter which the key may redrive.}
        next_cursor: {type: string, description: "There may be more: repeat the call with this cursor."}

    Activity:
      type: object
      required: [subscription_id, hour, minutes]
      properties:
        subscription_id: {type: string}
        hour: {$ref: "#/components/schemas/Hour"}
        minutes: {type: array, items: {$ref: "#/components/schemas/Minute"}, description: "60, oldest first. The last is still being counted."}
        "off": {type: string, description: "Why nothing is counted. minutes is then empty."}

    Hour:
      type: object
      description: The last hour in all. Tests, redrives and redeliveries are not counted.
      properties:
        events: {type: integer, format: int64, description: Those acknowledged.}
        requests: {type: integer, format: int64}
        failures: {type: integer, format: int64, description: The requests that had no 2xx.}
        reply_ms: {type: number, description: The mean time that a request took.}
        delay_ms: {type: integer, format: int64, description: "The age now of the oldest event that is known to be owed, or 0."}
        delay_unknown: {type: boolean, description: "The delay may be longer, as no event is matched for a paused subscription."}

    Minute:
      type: object
      properties:
        start: {type: string, format: date-time}
        events: {$ref: "#/components/schemas/Hour/properties/events"}
        requests: {$ref: "#/components/schemas/Hour/properties/requests"}
        failures: {$ref: "#/components/schemas/Hour/properties/failures"}
        reply_ms: {$ref: "#/components/schemas/Hour/properties/reply_ms"}
        delay_ms: {type: integer, format: int64, description: "The greatest age that an event reached before it was acknowledged, or while it was owed."}

    KeyRequest:
      type: object
      description: It needs a scope, sources or admin. With a scope and no sources, the key has every source.
      required: [owner]
      additionalProperties: false
      properties:
        owner: {type: string, minLength: 1}
        admin: {type: boolean, default: false, description: Not with a scope.}
        sources: {type: array, items: {type: string, minLength: 1}, description: "Each is exact, or a prefix ending in *."}
        tiers: {type: array, items: {type: string, minLength: 1}}
        scope: {type: object, $ref: "subscription.schema.json#/$defs/filter"}
        skip_intent: {type: boolean, default: false, description: The key may set verify_intent to false.}
        limits: {$ref: "#/components/schemas/Limits"}
        expires_in: {type: integer, format: int64, minimum: 1, maximum: 3153600000, description: "Seconds. If absent, the key does not expire."}

    Limits:
      type: object
      description: They count for the key's owner, the last three on each processor. 0 is no limit, and an admin's default.
      additionalProperties: false
      properties:
        subscriptions: {type: integer, minimum: 0, description: 1000 by default.}
        subscription_bytes: {type: integer, minimum: 0, description: 4 MiB by default.}
        calls_per_minute: {type: integer, minimum: 0, description: 1200 by default.}
        readers: {type: integer, minimum: 0, description: 20 by default.}
        replays_per_hour: {type: integer, minimum: 0, description: 60 by default.}

    Key:
      type: object
      required: [key_id, status, owner, admin, skip_intent]
      properties:
        key_id: {type: string}
        status: {type: string, enum: [active, expired, unreadable], description: "Of an unreadable key, only the id is known."}
        owner: {type: string}
        admin: {type: boolean}
        sources: {type: array, items: {type: string}}
        tiers: {type: array, items: {type: string}}
        scope: {$ref: "subscription.schema.json#/$defs/filter"}
        skip_intent: {type: boolean}
        limits: {$ref: "#/components/schemas/Limits"}
        copied_from: {type: string, description: "For a portal link made in the console, the id of the key that it ends with."}
        created_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}

    NewKey:
      allOf:
        - {$ref: "#/components/schemas/Key"}
        - type: object
          required: [key]
          properties:
            key: {type: string}
            subscriptions_without_scope: {type: integer, description: "How many of the owner's subscriptions lack the key's scope, if any. They are not narrowed."}

    Keys:
      type: object
      required: [keys, count]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
        count: {type: integer}

    Problem:
      type: object
      required: [type, status, title, detail, error, message]
      properties:
        type: {type: string}
        status: {type: integer}
        title: {type: string}
        pointer: {type: string, description: The JSON pointer of the invalid field.}
        detail: {type: string}
        error:
          type: string
          enum: [invalid_request, unauthorized, forbidden, quota_exceeded, not_found, method_not_allowed, timeout, conflict, gone, rate_limited, unavailable]
        limit: {type: string, description: "With quota_exceeded and rate_limited, the name of the limit, such as calls_per_minute."}
        oldest: {type: string, format: date-time, description: "With gone, the time of the oldest record left."}
        message: {type: string}
