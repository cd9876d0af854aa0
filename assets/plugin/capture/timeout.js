const API_TIMEOUT_MS = 2000

/**
 * Calls opencode's API. A call that fails or hangs must not prevent a request from being recorded.
 * @template T
 * @param {() => T | Promise<T>} callApi
 * @returns {Promise<T | undefined>} Undefined after an error or a timeout.
 */
export function callWithTimeout(callApi) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, API_TIMEOUT_MS)
    Promise.try(callApi)
      .then(resolve, () => resolve(undefined))
      .finally(() => clearTimeout(timer))
  })
}
