# Written by: go test ./internal/service -run OpenAPIFile -update
openapi: 3.0.3
info:
  title: Countersign
  version: "1"
  description: api.md says how to sign a request. A reply may gain members; a request must have no others.
security:
  - signature: []
paths:
  /v1/authority/roots:
    post:
      operationId: roots
      tags:
        - authority
      summary: Every version of the root, to check against a pin
      description: For anyone. Takes at most 1 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
      security: []
  /v1/authority/job:
    post:
      operationId: job
      tags:
        - authority
      summary: Trade a job's token for a certificate, which comes with the roots; safe to repeat with the same key
      description: For anyone. Takes at most 64 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Trade'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
      security: []
  /v1/authority/caller:
    post:
      operationId: caller
      tags:
        - authority
      summary: Whom the authority takes the caller for
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Holder'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/announce:
    post:
      operationId: announce
      tags:
        - authority
      summary: Say where the calling gateway or probe answers
      description: For gateway_runtime, outcome_probe. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Address'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Empty'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/locate:
    post:
      operationId: locate
      tags:
        - authority
      summary: Where a gateway or a probe answers
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Peer'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Location'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/journal:
    post:
      operationId: journal
      tags:
        - authority
      summary: A head, the journal's entries after so many, and what they publish
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/After'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/roster:
    post:
      operationId: roster
      tags:
        - authority
      summary: Every root, certificate and binding, or the roots and some keys' latest certificates; answered even by a frozen ledger
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RosterRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Roster'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/vouch:
    post:
      operationId: vouch
      tags:
        - authority
      summary: The whole journal under a new head, with proofs of these leaves
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Leaves'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/packet:
    post:
      operationId: packet
      tags:
        - authority
      summary: An action's packet
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/log:
    post:
      operationId: log
      tags:
        - authority
      summary: A page of the log
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/From'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LogPage'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/original:
    post:
      operationId: original
      tags:
        - authority
      summary: An attestation or a trusted root that was taken in
      description: For any current key. Takes at most 1024 KiB and 5m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Digest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: string
                format: byte
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/lookup:
    post:
      operationId: lookup
      tags:
        - authority
      summary: A few of the statements whose ids begin with these hex digits
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Name'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/status:
    post:
      operationId: status
      tags:
        - authority
      summary: Where an action stands, with its arguments for its actor, approvers and gateway
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/pending:
    post:
      operationId: pending
      tags:
        - authority
      summary: A page of the actions that wait or are ready and that the caller may read. If the last has next, send that as after
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Page'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Status'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/work:
    post:
      operationId: work
      tags:
        - authority
      summary: A work item
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Name'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Work'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/impact:
    post:
      operationId: impact
      tags:
        - authority
      summary: What a revocation would do
      description: For any current key. Takes at most 1024 KiB and 5m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Revocation'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Impact'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/attest:
    post:
      operationId: attest
      tags:
        - authority
      summary: Hand in an attestation as evidence
      description: For any current key. Takes at most 262144 KiB and 5m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Attestation'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Intake'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/submit:
    post:
      operationId: submit
      tags:
        - authority
      summary: Hand in roots, certificates, bindings, changes and decisions, all or none, or show a head or a claim that the log may have lost; safe to repeat
      description: For any current key. Takes at most 32768 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Set'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Empty'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/restraints:
    post:
      operationId: restraints
      tags:
        - authority
      summary: What is suspended, and the limits that are near their end
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Restrained'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/head:
    post:
      operationId: head
      tags:
        - authority
      summary: A new head with an excerpt of the journal, and proofs of these leaves
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Leaves'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/tile:
    post:
      operationId: tile
      tags:
        - authority
      summary: Some hashes of the log's tree, as a C2SP tile
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Tile'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: string
                format: byte
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/witnessing:
    post:
      operationId: witnessing
      tags:
        - authority
      summary: What the witnesses last answered, or answer now
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WitnessRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Witnessing'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/actions:
    post:
      operationId: actions
      tags:
        - authority
      summary: A page of the actions that a filter picks and the caller may read. While it has next, even if it is empty, send that as after
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Query'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Listing'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/tally:
    post:
      operationId: tally
      tags:
        - authority
      summary: How many actions have not run or have an open outcome, by condition
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Filter'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tally'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/standing:
    post:
      operationId: standing
      tags:
        - authority
      summary: The standing decisions that have not run out, and those that lately did
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Decision'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/works:
    post:
      operationId: works
      tags:
        - authority
      summary: A page of the work items
      description: For any current key. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Page'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Works'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/propose:
    post:
      operationId: propose
      tags:
        - authority
      summary: Hand in the caller's action and its arguments
      description: For actor. Takes at most 32768 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Proposal'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/count:
    post:
      operationId: count
      tags:
        - authority
      summary: Spend an action that the actor's own host runs
      description: For actor. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Status'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/note:
    post:
      operationId: note
      tags:
        - authority
      summary: Log the actor's word that a call ran or was refused
      description: For actor. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Note'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Empty'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/grant:
    post:
      operationId: grant
      tags:
        - authority
      summary: Mint a grant, which spends nothing
      description: For gateway_runtime. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Granted'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/claim:
    post:
      operationId: claim
      tags:
        - authority
      summary: Spend an action; if the reply is lost, do not write
      description: For gateway_runtime. Takes at most 32768 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClaimRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Claimed'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/setback:
    post:
      operationId: setback
      tags:
        - authority
      summary: Say why the calling gateway did not claim an action; this spends and stops nothing
      description: For gateway_runtime. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Cause'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Empty'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/inquire:
    post:
      operationId: inquire
      tags:
        - authority
      summary: A claim, its last manifest, and a new probe request
      description: For gateway_runtime. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Inquiry'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/seal:
    post:
      operationId: seal
      tags:
        - authority
      summary: Enter a manifest in the log
      description: For gateway_runtime. Takes at most 32768 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Set'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Empty'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/unsettled:
    post:
      operationId: unsettled
      tags:
        - authority
      summary: The caller's claims that have no final outcome
      description: For gateway_runtime. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Unsettled'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/branches:
    post:
      operationId: branches
      tags:
        - authority
      summary: Where the next history of each branch begins
      description: For outcome_probe. Takes at most 1024 KiB and 30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Empty'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Branch'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/authority/history:
    post:
      operationId: history
      tags:
        - authority
      summary: Log a probe's history of a branch, and say what has no packet
      description: For outcome_probe. Takes at most 32768 KiB and 2m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Set'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reconciled'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/gateway/plan:
    post:
      operationId: plan
      tags:
        - gateway
      summary: Complete an action's arguments by reading the target
      description: For actor. Takes at most 32768 KiB and 10m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Arguments'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/gateway/offers:
    post:
      operationId: offers
      tags:
        - gateway
      summary: The MCP tools that the caller can reach
      description: For actor. Takes at most 1024 KiB and 2m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OffersRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Offer'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/gateway/run:
    post:
      operationId: run
      tags:
        - gateway
      summary: Run an action, as its actor or one of its approvers; only the actor gets the target's reply
      description: For actor, approval_authority. Takes at most 1024 KiB and 15m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Action'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/gateway/recover:
    post:
      operationId: recover
      tags:
        - gateway
      summary: Settle one claim or every open one, by reading only
      description: For actor, approval_authority, gateway_runtime. Takes at most 1024 KiB and 10m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Recovery'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recovered'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/probe/observe:
    post:
      operationId: observe
      tags:
        - probe
      summary: Answer a probe request, for the gateway that it is about
      description: For gateway_runtime. Takes at most 32768 KiB and 1m30s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Set'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Set'
        default:
          $ref: '#/components/responses/Refusal'
  /v1/probe/reconcile:
    post:
      operationId: reconcile
      tags:
        - probe
      summary: List the branches that a tool merges into, and log their histories
      description: For any current key. Takes at most 1024 KiB and 15m0s.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReconcileRequest'
      responses:
        "200":
          description: Done
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Reconciled'
        default:
          $ref: '#/components/responses/Refusal'
components:
  securitySchemes:
    signature:
      type: http
      scheme: Countersign
  responses:
    Refusal:
      description: Why not; api.md lists the statuses
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
  schemas:
    Action:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
      required:
        - action
    Address:
      type: object
      properties:
        url:
          type: string
      required:
        - url
    Advice:
      type: object
      properties:
        owner:
          type: string
        verdict:
          type: string
        source:
          type: string
      required:
        - owner
        - verdict
        - source
    After:
      type: object
      properties:
        after:
          type: integer
          format: int64
      required:
        - after
    Allowance:
      type: object
      properties:
        binding:
          $ref: '#/components/schemas/ID'
        name:
          type: string
        decision:
          $ref: '#/components/schemas/ID'
        limit:
          $ref: '#/components/schemas/Limit'
        for:
          type: string
        used:
          type: string
        left:
          type: string
        near:
          type: boolean
        with:
          type: string
        over:
          type: boolean
      required:
        - binding
        - name
        - limit
    Arguments:
      type: object
      properties:
        arguments:
          type: string
          format: byte
      required:
        - arguments
    Assumption:
      type: object
      properties:
        journal:
          $ref: '#/components/schemas/Tip'
        visit:
          $ref: '#/components/schemas/ID'
      required:
        - journal
    Attestation:
      type: object
      properties:
        original:
          type: string
          format: byte
        trustedRoot:
          type: string
          format: byte
      required:
        - original
    Branch:
      type: object
      properties:
        repo:
          type: string
        base:
          type: string
        since:
          type: string
        landed:
          type: array
          items:
            type: string
      required:
        - repo
        - base
    Bypass:
      type: object
      properties:
        commit:
          type: string
        removed:
          type: boolean
      required:
        - commit
    Cause:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
        cause:
          $ref: '#/components/schemas/Error'
      required:
        - action
        - cause
    ClaimRequest:
      type: object
      properties:
        grant:
          $ref: '#/components/schemas/Set'
        nonce:
          type: string
        checkpoint:
          type: string
        seen:
          $ref: '#/components/schemas/Set'
      required:
        - grant
        - nonce
    Claimed:
      type: object
      properties:
        claim:
          $ref: '#/components/schemas/Set'
        checkpoint:
          type: string
        consistency:
          type: array
          items:
            type: string
            format: byte
        request:
          $ref: '#/components/schemas/ID'
    Concern:
      type: object
      properties:
        role:
          type: string
        principal:
          type: string
        all:
          type: boolean
        keys:
          type: array
          items:
            $ref: '#/components/schemas/ID'
        due:
          type: object
          additionalProperties:
            type: integer
            format: int64
    Decision:
      type: object
      properties:
        id:
          $ref: '#/components/schemas/ID'
        binding:
          $ref: '#/components/schemas/ID'
        approver:
          type: string
        verdict:
          type: string
        reason:
          type: string
        notAfter:
          type: string
          format: date-time
        standing:
          $ref: '#/components/schemas/Standing'
        effects:
          type: integer
          format: int64
        lapsed:
          $ref: '#/components/schemas/Error'
        time:
          type: string
          format: date-time
        replaced:
          type: boolean
        work:
          type: string
        bindingName:
          type: string
        allowances:
          type: array
          items:
            $ref: '#/components/schemas/Allowance'
      required:
        - id
        - binding
        - approver
        - verdict
        - notAfter
    Digest:
      type: object
      properties:
        digest:
          $ref: '#/components/schemas/ID'
      required:
        - digest
    Effect:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
        tool:
          type: string
        time:
          type: string
          format: date-time
      required:
        - action
        - tool
        - time
    Empty:
      type: object
      properties: {}
    Error:
      type: object
      properties:
        reason:
          type: string
        message:
          type: string
        waiting:
          type: boolean
      required:
        - reason
        - message
    Evidence:
      type: object
      properties:
        certificate:
          $ref: '#/components/schemas/ID'
        digest:
          $ref: '#/components/schemas/ID'
        predicateType:
          type: string
        signer:
          type: string
        subject:
          type: string
      required:
        - digest
        - predicateType
        - signer
        - subject
    Filter:
      type: object
      properties:
        since:
          type: string
          format: date-time
        until:
          type: string
          format: date-time
        actor:
          type: string
        approver:
          type: string
        awaits:
          type: string
        tool:
          type: string
        work:
          type: string
        fields:
          type: object
          additionalProperties:
            type: string
        conditions:
          type: array
          items:
            type: string
        text:
          type: string
        under:
          $ref: '#/components/schemas/ID'
    From:
      type: object
      properties:
        from:
          type: integer
          format: int64
      required:
        - from
    Granted:
      type: object
      properties:
        statements:
          $ref: '#/components/schemas/Set'
        arguments:
          type: string
          format: byte
        salt:
          type: string
          format: byte
        journal:
          $ref: '#/components/schemas/Tip'
        examples:
          type: array
          items:
            type: string
            format: byte
        released:
          $ref: '#/components/schemas/ID'
      required:
        - statements
        - arguments
        - salt
    Holder:
      type: object
      properties:
        principal:
          type: string
        role:
          type: string
        time:
          type: string
          format: date-time
      required:
        - principal
        - role
        - time
    ID:
      type: string
      pattern: ^sha256:[0-9a-f]{64}$
    Identity:
      type: object
      properties:
        issuer:
          type: string
        name:
          type: string
        source:
          $ref: '#/components/schemas/Source'
      required:
        - issuer
        - name
    Impact:
      type: object
      properties:
        cutoff:
          type: integer
          format: int64
        voided:
          type: array
          items:
            $ref: '#/components/schemas/Effect'
        unreachable:
          type: array
          items:
            type: string
        vacant:
          type: array
          items:
            type: string
        ends:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
        unlisted:
          type: integer
          format: int64
      required:
        - cutoff
        - voided
        - unreachable
        - vacant
    Inquiry:
      type: object
      properties:
        statements:
          $ref: '#/components/schemas/Set'
        claim:
          $ref: '#/components/schemas/ID'
        manifest:
          $ref: '#/components/schemas/ID'
        request:
          $ref: '#/components/schemas/ID'
        wanted:
          type: boolean
      required:
        - statements
        - claim
    Intake:
      type: object
      properties:
        evidence:
          type: array
          items:
            $ref: '#/components/schemas/Evidence'
        proof:
          $ref: '#/components/schemas/Set'
      required:
        - evidence
    Leaf:
      type: object
      properties:
        id:
          $ref: '#/components/schemas/ID'
        kind:
          type: string
        time:
          type: string
          format: date-time
      required:
        - id
        - kind
        - time
    Leaves:
      type: object
      properties:
        indexes:
          type: array
          items:
            type: integer
            format: int64
      required:
        - indexes
    Limit:
      type: object
      properties:
        by:
          type: string
        count:
          type: integer
          format: int64
        hard:
          type: boolean
        max:
          type: string
        per:
          type: integer
          format: int64
        sum:
          type: string
      required:
        - per
    Listing:
      type: object
      properties:
        actions:
          type: array
          items:
            $ref: '#/components/schemas/Status'
        next:
          type: string
      required:
        - actions
    Location:
      type: object
      properties:
        principal:
          type: string
        url:
          type: string
      required:
        - principal
        - url
    LogPage:
      type: object
      properties:
        leaves:
          type: array
          items:
            $ref: '#/components/schemas/Leaf'
        statements:
          $ref: '#/components/schemas/Set'
      required:
        - leaves
        - statements
    Name:
      type: object
      properties:
        id:
          type: string
      required:
        - id
    Narrowing:
      type: object
      properties:
        match:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Rule'
        tools:
          type: array
          items:
            type: string
    Note:
      type: object
      properties:
        event:
          type: string
        tool:
          type: string
        action:
          $ref: '#/components/schemas/ID'
        reason:
          type: string
      required:
        - event
        - tool
    Objection:
      type: object
      properties:
        decision:
          $ref: '#/components/schemas/ID'
        action:
          $ref: '#/components/schemas/ID'
        arguments:
          $ref: '#/components/schemas/ID'
        certificate:
          $ref: '#/components/schemas/ID'
        by:
          type: string
        verdict:
          type: string
        reason:
          type: string
        time:
          type: string
          format: date-time
        until:
          type: string
          format: date-time
      required:
        - decision
        - action
        - arguments
        - certificate
        - by
        - verdict
        - time
    Offer:
      type: object
      properties:
        tool:
          type: string
        definitions:
          type: array
          items:
            type: object
        withdrawn:
          $ref: '#/components/schemas/Error'
      required:
        - tool
        - definitions
    OffersRequest:
      type: object
      properties:
        work:
          type: string
      required:
        - work
    Opening:
      type: object
      properties:
        data:
          type: string
          format: byte
        salt:
          type: string
          format: byte
      required:
        - data
        - salt
    Page:
      type: object
      properties:
        after:
          type: string
    Peer:
      type: object
      properties:
        role:
          type: string
        principal:
          type: string
      required:
        - role
    PlanRequest:
      type: object
      properties:
        binding:
          $ref: '#/components/schemas/ID'
        tool:
          type: string
        arguments:
          type: string
          format: byte
        nonce:
          type: string
      required:
        - binding
        - tool
        - arguments
        - nonce
    Proposal:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/Set'
        arguments:
          $ref: '#/components/schemas/Opening'
        assumes:
          $ref: '#/components/schemas/Assumption'
      required:
        - action
        - arguments
    Query:
      type: object
      properties:
        since:
          type: string
          format: date-time
        until:
          type: string
          format: date-time
        actor:
          type: string
        approver:
          type: string
        awaits:
          type: string
        tool:
          type: string
        work:
          type: string
        fields:
          type: object
          additionalProperties:
            type: string
        conditions:
          type: array
          items:
            type: string
        text:
          type: string
        under:
          $ref: '#/components/schemas/ID'
        pending:
          type: boolean
        after:
          type: string
        limit:
          type: integer
          format: int64
    ReconcileRequest:
      type: object
      properties:
        tool:
          type: string
        repo:
          type: string
        base:
          type: string
      required:
        - tool
    Reconciled:
      type: object
      properties:
        repo:
          type: string
        base:
          type: string
        since:
          type: string
        tip:
          type: string
        commits:
          type: integer
          format: int64
        bypasses:
          type: array
          items:
            $ref: '#/components/schemas/Bypass'
        earlier:
          type: integer
          format: int64
        history:
          $ref: '#/components/schemas/ID'
        error:
          $ref: '#/components/schemas/Error'
      required:
        - repo
        - base
        - commits
        - bypasses
        - earlier
    Recovered:
      type: object
      properties:
        reports:
          type: array
          items:
            $ref: '#/components/schemas/Report'
        error:
          $ref: '#/components/schemas/Error'
      required:
        - reports
    Recovery:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
    Release:
      type: object
      properties:
        by:
          type: array
          items:
            $ref: '#/components/schemas/Releaser'
        done:
          type: boolean
        lacks:
          $ref: '#/components/schemas/Error'
        retry:
          $ref: '#/components/schemas/ID'
      required:
        - by
        - done
    Releaser:
      type: object
      properties:
        change:
          $ref: '#/components/schemas/ID'
        certificate:
          $ref: '#/components/schemas/ID'
        epoch:
          $ref: '#/components/schemas/ID'
        principal:
          type: string
        reason:
          type: string
        time:
          type: string
          format: date-time
      required:
        - change
        - principal
        - time
    Report:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
        dispatch:
          type: string
        outcome:
          type: string
        enforced:
          type: boolean
        seen:
          type: string
        released:
          type: boolean
        manifest:
          $ref: '#/components/schemas/ID'
        reason:
          type: string
        message:
          type: string
        reply:
          type: string
          format: byte
      required:
        - action
        - dispatch
        - outcome
        - enforced
    Restrained:
      type: object
      properties:
        suspensions:
          type: array
          items:
            $ref: '#/components/schemas/Suspension'
        near:
          type: array
          items:
            $ref: '#/components/schemas/Allowance'
      required:
        - suspensions
        - near
    Resumer:
      type: object
      properties:
        change:
          $ref: '#/components/schemas/ID'
        certificate:
          $ref: '#/components/schemas/ID'
        epoch:
          $ref: '#/components/schemas/ID'
        principal:
          type: string
        reason:
          type: string
        time:
          type: string
          format: date-time
        presences:
          type: array
          items:
            type: string
      required:
        - change
        - principal
        - time
    Revocation:
      type: object
      properties:
        target:
          $ref: '#/components/schemas/ID'
        since:
          type: string
          format: date-time
        all:
          type: boolean
      required:
        - target
    Roster:
      type: object
      properties:
        statements:
          $ref: '#/components/schemas/Set'
        fallen:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Error'
        tip:
          $ref: '#/components/schemas/Tip'
        epoch:
          $ref: '#/components/schemas/ID'
        frozen:
          type: string
        time:
          type: string
          format: date-time
        size:
          type: integer
          format: int64
        last:
          type: string
          format: date-time
        shown:
          type: array
          items:
            $ref: '#/components/schemas/Set'
        partial:
          type: boolean
        used:
          $ref: '#/components/schemas/Used'
      required:
        - statements
        - fallen
        - tip
        - time
        - size
        - used
    RosterRequest:
      type: object
      properties:
        concern:
          $ref: '#/components/schemas/Concern'
    Rule:
      type: object
      properties:
        equals:
          type: array
          items:
            type: string
        max:
          type: string
        min:
          type: string
        pattern:
          type: string
    Set:
      type: array
      description: The lines of a packet, as format.md defines them.
      items:
        type: object
    Setback:
      type: object
      properties:
        gateway:
          type: string
        time:
          type: string
          format: date-time
        cause:
          $ref: '#/components/schemas/Error'
      required:
        - gateway
        - time
        - cause
    Source:
      type: object
      properties:
        repository:
          type: string
        repositoryId:
          type: string
        ref:
          type: string
        commit:
          type: string
    Standing:
      type: object
      properties:
        actor:
          type: string
        example:
          $ref: '#/components/schemas/ID'
        limits:
          type: array
          items:
            $ref: '#/components/schemas/Limit'
        match:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Rule'
        maxEffects:
          type: integer
          format: int64
        private:
          $ref: '#/components/schemas/ID'
        profile:
          type: string
        tool:
          type: string
      required:
        - actor
        - profile
    Status:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
        state:
          type: string
        condition:
          type: string
        time:
          type: string
          format: date-time
        setback:
          $ref: '#/components/schemas/Setback'
        uncited:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
        obstacle:
          $ref: '#/components/schemas/Error'
        bindings:
          type: array
          items:
            $ref: '#/components/schemas/ID'
        decisions:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
        evidence:
          type: array
          items:
            $ref: '#/components/schemas/Evidence'
        advice:
          type: array
          items:
            $ref: '#/components/schemas/Advice'
        identities:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Identity'
        allowances:
          type: array
          items:
            $ref: '#/components/schemas/Allowance'
        failures:
          type: array
          items:
            type: string
        voided:
          $ref: '#/components/schemas/Error'
        objections:
          type: array
          items:
            $ref: '#/components/schemas/Objection'
        approvers:
          type: array
          items:
            type: string
        link:
          type: string
        visit:
          $ref: '#/components/schemas/ID'
        dispatch:
          type: string
        manifest:
          $ref: '#/components/schemas/ID'
        seen:
          type: string
        reported:
          type: boolean
        failure:
          type: string
        release:
          $ref: '#/components/schemas/Release'
        statements:
          $ref: '#/components/schemas/Set'
        arguments:
          $ref: '#/components/schemas/Opening'
        pruned:
          type: boolean
        next:
          type: string
      required:
        - action
        - state
        - bindings
        - decisions
        - approvers
        - statements
    Suspension:
      type: object
      properties:
        kind:
          type: string
        name:
          type: string
        id:
          $ref: '#/components/schemas/ID'
        by:
          type: string
        reason:
          type: string
        time:
          type: string
          format: date-time
        resumers:
          type: array
          items:
            $ref: '#/components/schemas/Resumer'
        lacks:
          $ref: '#/components/schemas/Error'
      required:
        - kind
        - id
        - by
        - time
    Tally:
      type: object
      properties:
        conditions:
          type: object
          additionalProperties:
            type: integer
            format: int64
        yours:
          type: integer
          format: int64
        partial:
          type: boolean
        unattainable:
          type: array
          items:
            $ref: '#/components/schemas/Unattainable'
      required:
        - conditions
        - yours
        - unattainable
    Tile:
      type: object
      properties:
        level:
          type: integer
          format: int64
        index:
          type: integer
          format: int64
        width:
          type: integer
          format: int64
      required:
        - level
        - index
        - width
    Tip:
      type: object
      properties:
        hash:
          $ref: '#/components/schemas/ID'
        length:
          type: integer
          format: int64
      required:
        - hash
        - length
    Trade:
      type: object
      properties:
        root:
          $ref: '#/components/schemas/ID'
        token:
          type: string
        public:
          type: string
          format: byte
        principal:
          type: string
        life:
          type: integer
          format: int64
        proof:
          type: string
          format: byte
      required:
        - root
        - token
        - public
        - proof
    Unattainable:
      type: object
      properties:
        binding:
          type: string
        owner:
          type: string
        lacks:
          type: string
      required:
        - binding
        - owner
        - lacks
    Unsettled:
      type: object
      properties:
        action:
          $ref: '#/components/schemas/ID'
        claimedAt:
          type: string
          format: date-time
        sealed:
          type: boolean
        released:
          type: boolean
      required:
        - action
        - claimedAt
        - sealed
    Used:
      type: object
      properties:
        tools:
          type: array
          items:
            type: string
        bindings:
          type: array
          items:
            type: string
      required:
        - tools
        - bindings
    WitnessRequest:
      type: object
      properties:
        now:
          type: boolean
    WitnessState:
      type: object
      properties:
        name:
          type: string
        error:
          type: string
      required:
        - name
    Witnessing:
      type: object
      properties:
        configured:
          type: integer
          format: int64
        size:
          type: integer
          format: int64
        behind:
          type: integer
          format: int64
        at:
          type: string
          format: date-time
        witnesses:
          type: array
          items:
            $ref: '#/components/schemas/WitnessState'
      required:
        - configured
        - size
        - behind
        - witnesses
    Work:
      type: object
      properties:
        id:
          type: string
        shape:
          type: string
        stage:
          type: string
        visit:
          $ref: '#/components/schemas/ID'
        stopped:
          type: string
        narrowings:
          type: array
          items:
            $ref: '#/components/schemas/Narrowing'
        bindings:
          type: array
          items:
            $ref: '#/components/schemas/WorkBinding'
      required:
        - id
        - shape
        - stage
        - bindings
    WorkBinding:
      type: object
      properties:
        id:
          $ref: '#/components/schemas/ID'
        name:
          type: string
        effects:
          type: integer
          format: int64
        allowances:
          type: array
          items:
            $ref: '#/components/schemas/Allowance'
        decisions:
          type: array
          items:
            $ref: '#/components/schemas/Decision'
      required:
        - id
        - name
        - effects
        - decisions
    Works:
      type: object
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Work'
        next:
          type: string
      required:
        - items
