// Calls one method of Nango's own client, and prints its result or the error that the server gave.
const { Nango } = require("@nangohq/node");

const [host, secretKey, method, args] = process.argv.slice(2);
new Nango({ host, secretKey })[method](...JSON.parse(args)).then(
  (result) => console.log(JSON.stringify(result)),
  ({ response }) => console.log(JSON.stringify([response.status, response.data.error.code])),
);
