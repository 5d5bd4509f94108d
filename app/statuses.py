"""The HTTP status of each kind of refusal. A `Problem` that is raised without a server carries it too."""

from scorewell.services import errors

STATUSES: dict[type[errors.Refusal], int] = {
    errors.Malformed: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.WrongState: 409,
    errors.Damaged: 409,
    errors.TooLarge: 413,
    errors.Unsupported: 415,
    errors.Invalid: 422,
    errors.NoRows: 422,
    errors.IdleOption: 422,
    errors.QueueFull: 429,
    errors.Unavailable: 503,
    errors.Denied: 503,
    errors.StorageFull: 507,
}
